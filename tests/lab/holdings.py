"""A node's addresses and mounts, read from outside through its init."""

import ipaddress
import re
from pathlib import Path

from ..bed.traces import mount_trace

_LOCAL_IPV4 = re.compile(r"-- ([\d.]+)\n(?:\s+/.*\n)*?\s+/32 host LOCAL")


def holdings_of(init: int) -> set[str]:
    """As traces. No file is kept open, since that would keep a dead node's mounts."""
    try:
        mounts, ipv4, ipv6 = (Path(f"/proc/{init}/{name}").read_text(errors="surrogateescape")
                              for name in ("mountinfo", "net/fib_trie", "net/if_inet6"))
    except OSError:  # It has died.
        return set()
    return ({mount_trace(line.split(" ")[4]) for line in mounts.split("\n") if line}
            | {f"address={address}" for address in _LOCAL_IPV4.findall(ipv4)}
            | {f"address={ipaddress.IPv6Address(int(line[:32], 16))}"
               for line in ipv6.splitlines()})
