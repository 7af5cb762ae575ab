"""Runs the real fencectl on temporary files. Meson names it in FENCECTL."""

import hashlib
import json
import os
import subprocess
import tempfile
import unittest
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MIB = 1 << 20


def patch(path: Path, offset: int, data: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


class Case(unittest.TestCase):
    def setUp(self) -> None:
        # Not in /tmp, which is often a tmpfs without direct I/O.
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/var/tmp")))
        self.key = self.folder / "alpha/key"
        self.environment = dict(os.environ)

    def use_odd_disks(self) -> None:
        self.environment["LD_PRELOAD"] = os.path.abspath(os.environ["ODD_DISKS"])
        self.environment["ASAN_OPTIONS"] = (os.environ.get("ASAN_OPTIONS", "")
                                            + ":verify_asan_link_order=0")

    def command(self, *words: object, on: str = "alpha") -> list[str]:
        return [os.path.abspath(os.environ["FENCECTL"]), f"--config-dir={self.folder / on}",
                f"--socket={self.folder / 'control'}", *map(str, words)]

    def ctl(self, *words: object, on: str = "alpha",
            status: int = 0) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(self.command(*words, on=on), cwd=self.folder, env=self.environment,
                                stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                errors="replace", timeout=40, check=False)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        self.assertNotRegex(result.stderr, "Sanitizer|runtime error")
        return result

    def json(self, *words: object, on: str = "alpha", status: int = 0) -> Any:
        return json.loads(self.ctl(*words, "--json", on=on, status=status).stdout)

    def disk(self, name: str, size: int = 16 * MIB) -> Path:
        path = self.folder / name
        path.touch()
        os.truncate(path, size)
        return path

    def disks(self, names: str = "a b c") -> list[Path]:
        return [self.disk(name) for name in names.split()]

    def cluster_file(self, paths: Sequence[object], cluster: str = "name = prod",
                     rest: str = "") -> Path:
        stores = "".join(f"[store lun{i}]\npath = {path}\n" for i, path in enumerate(paths, 1))
        file = self.folder / "cluster.conf"
        file.write_text(f"[cluster]\n{cluster}\ntimeout = 1s\n{stores}"
                        "[node alpha]\naddress = 192.0.2.1\n[node beta]\naddress = 192.0.2.2\n"
                        + rest)
        return file

    def init(self, paths: Sequence[Path], *options: str, name: str = "prod",
             on: str = "alpha") -> None:
        self.ctl("init", self.cluster_file(paths, f"name = {name}"), "--node=alpha", *options,
                 on=on)

    def checksums(self, but: Sequence[Path] = ()) -> dict[Path, str]:
        return {path: hashlib.sha1(path.read_bytes()).hexdigest() if path.is_file() else ""
                for path in self.folder.rglob("*") if path not in but}

    @contextmanager
    def nothing_changes(self, but: Sequence[Path] = ()) -> Iterator[None]:
        before = self.checksums(but)
        yield
        self.assertEqual(self.checksums(but), before)

    def refused(self, words: Sequence[object], *reasons: object, on: str = "alpha",
                status: int = 1) -> None:
        """It fails with each of the reasons, and no file is changed, made or removed."""
        with self.nothing_changes():
            error = self.json(*words, on=on, status=status)["error"]
        for reason in reasons:
            self.assertIn(str(reason), error)
