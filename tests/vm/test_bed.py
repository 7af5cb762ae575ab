"""The bed's own checks have teeth. The daemon is off, and these tests play its part."""

import signal
import subprocess
import sys
import tempfile
import time
import unittest
from contextlib import closing
from pathlib import Path

from ..bed.cluster import ClusterFile
from ..bed.errors import Failure
from ..bed.runner import Runner, disks_of
from ..bed.scenario import VERBS, load_scenario
from ..lab.janitor import PREFIX
from .image import TREE
from .vm import Vm

CLUSTER = ClusterFile("[store lun]\n[node alpha]\n[node beta]\n"
                      "[service held]\naddress = 192.0.2.50/24, 2001:db8::50/64\n"
                      "mount = tmpfs /mnt")
DISK = "/dev/disk/by-id/vm-lun"


class Checks(unittest.TestCase):
    def play(self, steps):
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(steps)
            file.flush()
            scenario = load_scenario(Path(file.name), CLUSTER, VERBS | Vm.own_verbs)
        bed = self.enterContext(closing(Vm(CLUSTER, print)))
        bed.open(disks_of(scenario, CLUSTER))
        for node in CLUSTER.nodes:
            self.assertEqual(bed.run_for_setup(node, "systemctl disable fenced").status, 0)
        Runner(bed).run(scenario.steps)
        return bed

    def test_a_brief_second_copy_fails_the_run(self):
        with self.assertRaisesRegex(Failure, ":7: .*two copies of web: it started on alpha"):
            self.play("""boot all
                on alpha systemd-run --unit fenced-web-0 sleep 1d
                on alpha systemctl stop fenced-web-0
                on beta systemd-run --unit fenced-web-0 sleep 1d
                check starts web 2
                on beta true
                on alpha systemd-run --unit fenced-web-0 --wait sleep 0.3
                """)

    def test_addresses_and_mounts_are_copies(self):
        with self.assertRaisesRegex(Failure, r"of held: .* ran on alpha \(address=192.0.2.50\)"):
            self.play("""boot all
                on beta ip address add 2001:db8::50/64 dev eth0
                on beta ip address del 2001:db8::50/64 dev eth0
                on alpha mount -t tmpfs tmpfs /mnt
                wait 1s
                check starts held 2
                on beta ip address add 192.0.2.50/24 dev eth0
                wait 1s
                """)

    def test_a_hung_guest_still_holds_its_copy(self):
        with self.assertRaisesRegex(Failure, "two copies of web: it started on beta"):
            self.play("""boot all
                on alpha systemd-run --unit fenced-web-0 sleep 1d
                hang alpha
                check journal alpha Kernel panic
                on beta systemd-run --unit fenced-web-0 sleep 1d
                wait 1s
                """)

    def test_each_boot_has_its_own_id_even_in_a_private_proc(self):
        private = "systemd-run -qP -p ProtectProc=invisible cat /proc/sys/kernel/random/boot_id"
        bed = self.play("boot all")
        ids = [bed.run(node, private).stdout for node in CLUSTER.nodes]
        bed.crash(["alpha"])
        bed.boot(["alpha"])
        ids.append(bed.run("alpha", private).stdout)
        self.assertEqual([len(each) for each in set(ids)], [37] * 3, ids)

    def test_a_cut_store_hangs_one_guest_and_lasts_across_a_boot(self):
        self.play(f"""cut alpha stores
            boot all
            on alpha (head -c4 {DISK} >/run/read && touch /run/ended) &
            on beta printf anew | dd of={DISK} conv=fsync status=none
            wait 2s
            on alpha test ! -e /run/ended
            mend alpha stores
            until alpha grep anew /run/read
            """)

    def test_the_ways_down_are_told_apart(self):
        bed = self.play("""
            boot all
            try alpha echo b >/proc/sysrq-trigger
            try beta echo o >/proc/sysrq-trigger
            expect resets 2
            boot all
            try alpha echo c >/proc/sysrq-trigger
            on beta rmmod i6300esb && modprobe i6300esb heartbeat=2 && echo >/dev/watchdog
            expect resets 4
            boot all
            reboot alpha
            shutdown alpha
            crash beta
            """)
        self.assertEqual([(reset.node, reset.cause) for reset in bed.resets],
                         [("alpha", "reboot"), ("beta", "poweroff"),
                          ("alpha", "crash"), ("beta", "watchdog")])


class Leftovers(unittest.TestCase):
    def end_by(self, number):
        scenario = self.enterContext(tempfile.NamedTemporaryFile("w"))
        scenario.write("boot alpha\ncut alpha stores\nwait 1s\nwait 10min\n")
        scenario.flush()
        run = self.enterContext(subprocess.Popen(
            [sys.executable, "-m", "tests.vm", "tests/scenarios/vm-default.conf", scenario.name],
            cwd=TREE, stdout=subprocess.PIPE, text=True))
        self.addCleanup(run.terminate)
        self.assertTrue(any("wait 10min" in line for line in run.stdout))
        children = [Path("/proc", pid) for pid in
                    Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()]
        words = [word for child in children for word in (child / "cmdline").read_text().split("\0")]
        self.assertIn("qemu-system-x86_64", words)
        cgroup, = (Path(word) for word in words if Path(word).name.startswith(PREFIX))

        run.send_signal(number)
        run.wait()
        deadline = time.monotonic() + (60 if number == signal.SIGKILL else 0)
        while left := [path for path in (cgroup, *(child / "exe" for child in children))
                       if path.exists()]:
            self.assertLess(time.monotonic(), deadline, left)
            time.sleep(0.1)

    def test_none_after_an_interrupt(self):
        self.end_by(signal.SIGINT)

    def test_none_after_a_kill(self):
        self.end_by(signal.SIGKILL)
