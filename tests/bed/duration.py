"""Durations as systemd spells them."""

import re

_UNITS = {
    name: seconds
    for names, seconds in [
        ("us usec µs", 1e-6),
        ("ms msec", 1e-3),
        ("s sec second seconds", 1.0),
        ("m min minute minutes", 60.0),
        ("h hr hour hours", 3600.0),
        ("d day days", 86400.0),
    ]
    for name in names.split()
}
_PART = r"(\d+(?:\.\d*)?|\.\d+)\s*([a-zµ]*)\s*"


def parse_duration(text: str) -> float:
    """Returns seconds, or raises ValueError."""
    rest = text.strip().lower()
    seconds = 0.0
    while True:
        part = re.match(_PART, rest)
        if not part or (part[2] or "s") not in _UNITS:
            raise ValueError(f"'{text}' is not a duration, such as 2s or 500ms")
        seconds += float(part[1]) * _UNITS[part[2] or "s"]
        rest = rest[part.end():]
        if not rest:
            return seconds
