"""The saved guest from which every boot starts: Debian's kernel, waiting in an initramfs."""

import shlex
import shutil
import sys
from pathlib import Path

from ..bed.errors import BedError
from .image import TREE, cached, tool
from .qemu import MACHINE, PROGRAM, Qemu

GUEST = Path(__file__).with_name("guest")
# The HPET keeps the host's time exactly. A TSC calibrated on a busy host does not.
_KERNEL_OPTIONS = ("console=ttyS0 console=hvc0 quiet mitigations=off norandmaps clocksource=hpet "
                   "tsc=unstable no_timer_check cryptomgr.notests printk.devkmsg=on "
                   "panic=-1 systemd.show_status=false")


def compile_static(program: Path, *sources: str) -> None:
    tool("cc", "-static", "-O2", "-Wall", "-Wextra", "-D_GNU_SOURCE", f"-I{TREE}", "-o", program,
         *(GUEST / source for source in sources))


def boot_arguments(debian: Path, saved: Path, log: Path) -> list[str]:
    return ["-kernel", str(debian / "vmlinuz"), "-initrd", str(saved / "initramfs"),
            "-append", _KERNEL_OPTIONS, "-chardev", f"file,id=early,append=on,path={log}",
            "-serial", "chardev:early"]


def _make_initramfs(debian: Path, folder: Path) -> None:
    early = folder / "early"
    shutil.copytree(debian / "early", early)
    shutil.copy(GUEST / "init", early)
    compile_static(early / "bin/agent", "agent.c", "holdings.c", "units.c")
    compile_static(early / "bin/probe", "probe.c")
    shutil.copy(early / "bin/probe", folder)  # for the lab's nodes
    tool(early / "bin/busybox", "cpio", "-o", "-H", "newc", "-F", folder / "initramfs",
         text="".join(f"{path.relative_to(early)}\n" for path in sorted(early.rglob("*"))),
         folder=early)
    shutil.rmtree(early)


def saved_guest(debian: Path, cgroup: Path) -> Path:
    """Holds state, initramfs and probe."""
    def save(folder: Path) -> None:
        print("vm: booting a guest to save it, once", file=sys.stderr)
        _make_initramfs(debian, folder)
        log = folder / "console"
        guest = Qemu(boot_arguments(debian, folder, log), log, cgroup)
        try:
            guest.wait_for(guest.agent.started.is_set, "the guest does not boot")
            guest.execute("migrate-set-parameters", {"max-bandwidth": 1 << 40})
            guest.execute("stop")
            guest.execute("migrate", {"uri": f"exec:cat >{shlex.quote(str(folder / 'state'))}"})
            guest.wait_for_migration()
            if guest.end:
                raise BedError(f"the guest went down as it booted\n{guest.console()}")
        finally:
            guest.cut_power()
            guest.over.wait()

    recipe = [debian.name, MACHINE, _KERNEL_OPTIONS, tool(PROGRAM, "--version"),
              [path.read_text() for path in sorted(GUEST.iterdir()) if path.name != "install"]]
    return cached("saved", repr(recipe).encode(), save)
