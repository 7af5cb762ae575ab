"""The check that no service runs twice, from what the bed sees, never from what fenced says."""

import re
import threading
from collections import Counter

from .cluster import ClusterFile

_COMMAND_UNIT = re.compile(r"fenced-(.+)-\d+\.service")


def _unescape(name: str) -> str:
    return re.sub(r"\\x([0-9a-f]{2})", lambda match: chr(int(match[1], 16)), name)


class Copies:
    """A bed reports, in the order in which it happened, which units have processes."""

    def __init__(self, cluster: ClusterFile) -> None:
        self.violation: str | None = None
        self._lock = threading.RLock()
        self._populated: set[tuple[str, str]] = set()
        self._starts: Counter[str] = Counter()
        self._units: dict[str, str] = {}
        self.configure(cluster)

    def configure(self, cluster: ClusterFile) -> None:
        with self._lock:
            self.learn_units(cluster)
            self._visible = cluster.services_with_processes()
            self._may_run_twice = cluster.may_run_twice()

    def learn_units(self, cluster: ClusterFile) -> None:
        """What runs already counts as started, but as no violation: fenced may have found it."""
        with self._lock:
            for unit, service in cluster.units().items() - self._units.items():
                before = len(self.nodes_running(service))
                self._units[unit] = service
                self._starts[service] += len(self.nodes_running(service)) - before

    def service_of(self, unit: str) -> str | None:
        if command := _COMMAND_UNIT.fullmatch(unit):
            return _unescape(command[1])
        return self._units.get(unit)

    def unit_started(self, node: str, unit: str) -> None:
        with self._lock:
            service = self.service_of(unit)
            before = self.nodes_running(service) if service else []
            self._populated.add((node, unit))
            if not service or node in before:
                return
            self._starts[service] += 1
            if before and service.partition("@")[0] not in self._may_run_twice:
                self.violation = self.violation or (
                    f"two copies of {service}: it started on {node} while it ran on {before[0]}")

    def unit_stopped(self, node: str, unit: str) -> None:
        with self._lock:
            self._populated.discard((node, unit))

    def node_off(self, node: str) -> None:
        with self._lock:
            self._populated = {entry for entry in self._populated if entry[0] != node}

    def is_visible(self, service: str) -> bool:
        """False for a service with no process of its own, such as a lone address."""
        return service.partition("@")[0] in self._visible

    def nodes_running(self, service: str) -> list[str]:
        with self._lock:
            return sorted({node for node, unit in self._populated
                           if self.service_of(unit) == service})

    def starts(self, service: str) -> int:
        return self._starts[service]
