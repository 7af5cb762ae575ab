"""A PostgreSQL client that commits numbered rows without pause, and remembers which were
acknowledged. It runs in the bed's own process, where no fault reaches it."""

import asyncio
import itertools
import threading
import time
from typing import Any

import asyncpg  # type: ignore[import]

_PATIENCE_S = 5.0
_PAUSE_S = 0.02  # leaves the guest's one emulated CPU time for its other work
_RETRY_S = 0.1
# The last is what asyncpg raises when the server's farewell came between two statements.
_OUTAGES = (OSError, asyncio.TimeoutError, asyncpg.PostgresError, asyncpg.InterfaceError,
            asyncpg.InternalClientError)


class Committer:
    def __init__(self, host: str, password: str) -> None:
        self.acknowledged: list[tuple[int, float]] = []  # the row, and time.monotonic()
        self.last_error = "none"
        self._login = {"host": host, "port": 5432, "user": "app", "database": "app",
                       "password": password, "ssl": False}
        # A number is never tried twice: a second try could hide the loss of the first.
        self._numbers = itertools.count()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._commit()), daemon=True)

    def query(self, statement: str) -> list[Any]:
        """The first column."""
        async def ask() -> list[Any]:
            connection = await asyncpg.connect(**self._login)
            try:
                return [row[0] for row in await connection.fetch(statement, timeout=60)]
            finally:
                await connection.close()

        return asyncio.run(ask())

    def start(self) -> None:
        self.query("CREATE TABLE rows (number bigint PRIMARY KEY)")
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def stored(self) -> set[int]:
        return set(self.query("SELECT number FROM rows"))

    async def _commit(self) -> None:
        while not self._stopping.is_set():
            try:
                await self._commit_on_one_connection()
            except _OUTAGES as error:
                self.last_error = repr(error)
                await asyncio.sleep(_RETRY_S)

    async def _commit_on_one_connection(self) -> None:
        connection = await asyncpg.connect(**self._login, timeout=_PATIENCE_S)
        try:
            while not self._stopping.is_set():
                number = next(self._numbers)
                await connection.execute(f"INSERT INTO rows VALUES ({number})", timeout=_PATIENCE_S)
                self.acknowledged.append((number, time.monotonic()))
                await asyncio.sleep(_PAUSE_S)
        finally:
            connection.terminate()
