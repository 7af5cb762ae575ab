"""Asks the cluster for its status, through whichever node can answer."""

import json
import time
from dataclasses import dataclass
from typing import Any

from .bed import Bed

_ANSWER_TIMEOUT_S = 10.0


@dataclass(frozen=True)
class View:
    node: str
    has_quorum: bool
    status: dict[str, Any]

    def get(self, *path: str) -> Any:
        value: Any = self.status
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value


class Observer:
    def __init__(self, bed: Bed) -> None:
        self.stalled_until: dict[str, float] = {}
        self._bed = bed
        self._favourite = bed.cluster.nodes[0]

    def can_answer(self, node: str) -> bool:
        return self._bed.is_on(node) and self.stalled_until.get(node, 0) < time.monotonic()

    def view_from(self, node: str) -> View | None:
        if not self.can_answer(node):
            return None
        result = self._bed.run(node, "exec fencectl status --json", _ANSWER_TIMEOUT_S)
        try:
            status = json.loads(result.stdout)
        except ValueError:
            return None
        if not isinstance(status, dict) or "nodes" not in status:
            return None
        return View(node, result.status == 0, status)

    def view(self, avoid: frozenset[str] = frozenset()) -> View | None:
        """The leader's if possible, else that of a node with quorum, else anyone's.

        Nodes in `avoid` are asked last, and not asked for being the leader.
        """
        fallback = None
        for node in sorted(self._bed.cluster.nodes,
                           key=lambda node: (node in avoid, node != self._favourite)):
            view = self.view_from(node)
            if view and view.has_quorum:
                view = self._leaders_view(view, avoid) or view
                self._favourite = view.node
                return view
            fallback = fallback or view
        return fallback

    def _leaders_view(self, view: View, avoid: frozenset[str]) -> View | None:
        leader = self._bed.cluster.node_named(view.get("leader") or "")
        if not leader or leader == view.node or leader in avoid:
            return None
        own = self.view_from(leader)
        return own if own and own.has_quorum else None
