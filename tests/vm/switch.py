"""The lab's bridges and filter, with taps for ports."""

from ..bed.cluster import Address
from ..lab import linux
from ..lab.switch import Switch


class TapSwitch(Switch):
    def __init__(self, addresses: dict[str, list[Address]]) -> None:
        super().__init__(addresses)
        linux.run_tool("ip", "-batch", "-", script="".join(
            f"tuntap add {self._port(node, network)} mode tap\n"
            f"link set {self._port(node, network)} up master br{network}\n"
            for node in addresses for network in self._networks))

    def cards(self, node: str) -> dict[str, tuple[str, str]]:
        """The tap and the MAC address of each of the guest's interfaces."""
        return {f"eth{network}": (self._port(node, network), self._mac(node, network))
                for network in self._networks}

    def guest_setup(self, node: str) -> str:
        return "\n".join(["ip -batch - <<END", *self._configuration(node), "END"])
