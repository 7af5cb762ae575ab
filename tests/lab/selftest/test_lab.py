import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import unittest
from contextlib import suppress
from pathlib import Path

from ..filesystem import SOURCE
from ..janitor import PREFIX, own_cgroup

HERE = Path(__file__).parent
PROBE = f"/usr/bin/python3 {HERE}/probe.py"
# These tests play the daemon's part themselves.
WITHOUT_DAEMON = """
boot all
on alpha systemctl --quiet disable fenced
on beta systemctl --quiet disable fenced
crash all
"""


class LabCase(unittest.TestCase):
    def start(self, steps, *options, disks="", program=("-m", "tests.lab")):
        scenario = self.enterContext(tempfile.NamedTemporaryFile("w", suffix=".scenario"))
        scenario.write(disks + WITHOUT_DAEMON + steps.replace("PROBE", PROBE))
        scenario.flush()
        lab = subprocess.Popen(
            [sys.executable, "-B", *program, HERE / "bare.conf", scenario.name, *options],
            cwd=SOURCE, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.enterContext(lab)
        self.addCleanup(lab.terminate)
        return lab

    def passes(self, steps, *options, **details):
        lab = self.start(steps, *options, **details)
        output, errors = lab.communicate()
        self.assertEqual(lab.returncode, 0, output + errors)
        return output

    def fails(self, steps, reason, **details):
        lab = self.start(steps, **details)
        output, errors = lab.communicate()
        self.assertEqual(lab.returncode, 1, output + errors)
        self.assertIn(reason, errors)
        return errors


class Checks(LabCase):
    def test_two_copies_of_a_command_fail_the_run(self):
        errors = self.fails(r"""
            boot all
            on alpha systemd-run --unit 'fenced-my\x2dweb-0' sleep 100
            on beta systemd-run --unit 'fenced-my\x2dweb-1' sleep 100
            """, "two copies of my-web: it started on beta while it ran on alpha")
        self.assertIn("--- journal of beta", errors)

    def test_a_brief_second_copy_of_a_unit_fails_the_run(self):
        self.fails("""
            boot all
            on alpha systemd-run --unit plain sleep 100
            on beta systemd-run --unit plain --wait sleep 0.5
            """, "two copies of plain")

    def test_a_process_that_outlives_its_unit_is_a_copy(self):
        self.fails("""
            boot all
            on alpha systemd-run --unit plain -p KillMode=none sleep 100; systemctl stop plain
            on beta systemd-run --unit plain sleep 100
            """, "two copies of plain")

    def test_addresses_and_mounts_are_copies(self):
        self.fails("""
            boot all
            on alpha mkfs.ext4 -q /dev/mapper/data; mkdir '/run/my held'
            on alpha mount /dev/mapper/data '/run/my held'
            crash alpha
            on beta ip address add 2001:db8::50/64 dev eth1
            on beta ip address del 2001:db8::50/64 dev eth1
            check nowhere held
            check starts held 2
            boot alpha
            on beta mkdir '/run/my held'; mount /dev/mapper/data '/run/my held'
            on alpha ip address add 192.0.2.50/24 dev eth0
            """, "ran on beta (address=192.0.2.50)", disks="volume /dev/mapper/data 8")

    def test_one_copy_after_another_passes(self):
        self.passes("""
            boot all
            repeat 5
                on alpha systemd-run --unit plain sleep 100
                on alpha systemctl stop plain
                on beta systemd-run --unit plain sleep 100
                crash beta
                check nowhere plain
                boot beta
            end
            check starts plain 10
            """)

    def test_what_does_not_stay_fails_the_run(self):
        self.fails("""
            boot alpha
            expect resets 0
            stays 200ms
            on alpha (sleep 1; PROBE watchdog open set=1 sleep=30) &
            stays 1min
            """, "stays 1min: the resets are: alpha")

    def test_a_failed_command_fails_the_run(self):
        self.fails("boot alpha\non alpha exit 7", "exit status 7")

    def test_one_reset_too_many_fails_the_run(self):
        self.fails("""
            boot alpha
            try alpha PROBE watchdog open set=1 sleep=30
            expect resets 0
            """, "the resets are: alpha (watchdog)")


class Power(LabCase):
    def test_only_a_sudden_end_is_a_reset(self):
        output = self.passes("""
            boot all
            on alpha cp /proc/sys/kernel/random/boot_id /etc/fenced/boot; touch /run/volatile
            reboot alpha
            on alpha ! cmp -s /proc/sys/kernel/random/boot_id /etc/fenced/boot
            on alpha test -e /etc/fenced/boot -a ! -e /run/volatile
            shutdown alpha
            crash beta
            expect resets 0
            boot all
            try alpha systemctl reboot --force --force
            check reset alpha reboot
            try beta systemctl poweroff --force --force
            check reset beta poweroff
            """, "--json")
        self.assertEqual(json.loads(output), {"resets": ["alpha", "beta"]})

    def test_a_stall_holds_only_the_daemon(self):
        self.passes("""
            boot alpha
            on alpha systemd-run --unit tick --slice daemon sh -c 'sleep 0.1; touch /run/ran'
            until alpha rm /run/ran
            stall alpha 4s
            on alpha systemd-run --unit held --slice daemon touch /run/ran
            on alpha systemd-run --wait sleep 0.3; test ! -e /run/ran
            until alpha test -e /run/ran
            """)


class Watchdog(LabCase):
    def test_what_keeps_it_quiet(self):
        self.passes("""
            boot alpha
            on alpha PROBE watchdog open open set=0 set=2 get identity write=V close
            check output ^EBUSY EINVAL 2 2 Lab watchdog
            on alpha PROBE watchdog open sleep=1 pet sleep=1.2 write=. sleep=1.2 set=2 sleep=1.2
            on alpha sleep 1; PROBE watchdog open set=1 disable pet write=. set=1 sleep=1.5
            on alpha PROBE watchdog open write=V close sleep=1.5
            expect resets 0
            """)

    def test_what_makes_it_fire(self):
        self.passes("""
            boot all
            on alpha PROBE watchdog open set=1 write=V write=. close
            try beta PROBE watchdog open set=1 disable enable sleep=30
            check reset alpha watchdog
            check reset beta watchdog
            """)

    def test_quirks(self):
        self.passes("""
            watchdog alpha rounds-up nowayout
            watchdog beta no-magic-close itco
            boot all
            on alpha PROBE watchdog open set=1 disable
            check output ^60 EBUSY
            on beta PROBE watchdog open identity set=2 sleep=2.5 close sleep=4.5
            check output ^iTCO_wdt 2
            expect resets 0
            crash all
            watchdog alpha nowayout
            watchdog beta fixed
            boot all
            on alpha PROBE watchdog open set=1 write=V close
            on beta PROBE watchdog open set=1 get write=V close
            check output ^(ENOTSUP|EOPNOTSUPP) 4
            check reset alpha watchdog
            crash beta
            watchdog alpha busy no-ioctl
            watchdog beta absent
            boot all
            on alpha PROBE watchdog open
            check output ^EBUSY
            on alpha systemctl stop lab-busy-watchdog; PROBE watchdog open get write=V close
            check output ^ENOTTY
            on beta test ! -e /dev/watchdog
            """)


class Disks(LabCase):
    FAULTS = """
        boot all
        on alpha PROBE disk lun1 a
        on beta PROBE disk lun1 | grep -x a
        break alpha lun1
        on alpha ! PROBE disk lun1 && PROBE disk lun2
        mend alpha lun1
        protect alpha lun1
        on alpha ! PROBE disk lun1 b && PROBE disk lun1 | grep -x a
        mend alpha lun1
        tear alpha lun1
        on alpha ! PROBE disk lun1 b && PROBE disk lun1 | grep -x ab
        mend alpha lun1
        slow alpha lun1 700ms
        on alpha ! timeout 0.5 PROBE disk lun1 && PROBE disk lun1 c
        mend alpha lun1
        snapshot lun1

        # A hung write is lost with its node, and a held one is not.
        cut alpha stores
        on alpha PROBE disk lun1 d & sleep 1; kill -0 $!
        crash alpha
        mend alpha stores
        on beta PROBE disk lun1 | grep -x c
        boot alpha
        hold alpha lun1
        on alpha PROBE disk lun1 e & sleep 1; kill -0 $!
        try alpha systemctl reboot --force --force
        check reset alpha reboot
        check unchanged lun1
        mend alpha lun1
        on beta PROBE disk lun1 | grep -x e

        rollback lun1
        on beta PROBE disk lun1 | grep -x c
        plug beta lun2 lun1
        plug beta lun1 clone
        zero lun1
        on beta PROBE disk lun2 | grep -x 0 && PROBE disk lun1 | grep -x c
        plug beta lun1 none
        on beta test ! -e /dev/disk/by-id/lab-lun1
        """

    def test_faults_of_a_file(self):
        self.passes(self.FAULTS)

    def test_faults_of_a_block_device(self):
        self.passes(self.FAULTS, disks="disk lun1 4096")

    def test_sizes(self):
        self.passes("""
            boot alpha
            on alpha cd /dev/disk/by-id; echo $(blockdev --getss --getsize64 lab-lun1 lab-lun2)
            check output ^512 16777216 4096 67108864$
            on alpha PROBE disk lun1 a 512 && ! PROBE disk lun2 a 512 && ! PROBE disk lun3 a 100
            """, disks="disk lun1 512 16\ndisk lun2 4096")


class Networks(LabCase):
    def test_faults(self):
        self.passes("""
            cut alpha network
            boot all
            on beta PROBE listen
            on alpha ! PROBE send 198.51.100.2 cut && ! PROBE send 2001:db8::2 cut
            mend alpha network
            on alpha PROBE send 198.51.100.2 four && PROBE send 2001:db8::2 six
            split alpha / beta
            on alpha ! PROBE send 198.51.100.2 split
            mend all network
            drop beta alpha
            on alpha ! PROBE send 198.51.100.2 one-way
            on beta echo $(cat /run/heard)
            check output ^four six one-way$
            unplug alpha
            until alpha ip link show eth1 | grep NO-CARRIER
            mend all all
            until alpha PROBE send 2001:db8::2 back
            """)


class Host(LabCase):
    def test_a_hardened_unit_sees_the_nodes_proc(self):
        host = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        output = self.passes("""
            boot alpha
            on alpha systemd-run -qP -p ProtectProc=invisible -p ProtectKernelLogs=yes sh -c \
'cat /proc/sys/kernel/random/boot_id; findmnt -no OPTIONS /proc/sys; test ! -f /proc/sysrq-trigger'
            check output ^ro,
            on alpha cat /proc/sys/kernel/random/boot_id
            """)
        in_unit, in_node = re.findall(r"alpha: ([0-9a-f-]{36})", output)
        self.assertEqual(in_unit, in_node)
        self.assertNotEqual(in_node, host)

    def test_it_refuses_a_node_that_lacks_a_mask(self):
        # The first thing that would run is `fencectl init`, not systemd.
        forgetful = ("import sys; from tests.lab import filesystem as f, lab; "
                     "from tests.bed.cli import main; f._HIDDEN = (); sys.exit(main(lab.Lab))")
        self.fails("", "refusing to run: the node's /lib/systemd/system-generators is the host's",
                   program=("-c", forgetful))

    def leftovers_after(self, signal_number):
        lab = self.start("""
            boot all
            cut alpha stores
            stall alpha 1min
            on alpha PROBE disk lun1 a & PROBE disk lun2 a & sleep 0.5
            on beta systemd-run -p Type=exec -p PrivateTmp=yes sleep 100
            on beta echo $(cat /proc/sys/kernel/random/boot_id) $(stat -Lc %Hr:%Lr /dev/block/*)
            on beta sleep 100
            """, disks="disk lun1 512")
        facts = next(match for line in lab.stdout
                     if (match := re.search(r"beta: ([0-9a-f-]{36}) (\S+)", line)))
        lab_id = facts[1].replace("-", "")[:12]
        loop = Path("/sys/dev/block", facts[2]).resolve()
        own_mark = loop.stat().st_ino  # Another lab may soon take the same number.

        def leftovers():
            found = {"cgroup": (own_cgroup() / (PREFIX + lab_id)).exists(),
                     "tmp": any(Path("/tmp").glob(f"systemd-private-{lab_id}*"))}
            with suppress(FileNotFoundError):
                found["loop"] = loop.stat().st_ino == own_mark
            return [kind for kind, exists in found.items() if exists]

        self.assertEqual(leftovers(), ["cgroup", "tmp", "loop"])
        os.kill(lab.pid, signal_number)
        # Every helper has the lab's standard error, so this also waits for all of them to end.
        lab.communicate(timeout=60)
        return leftovers()

    def test_nothing_is_left_after_ctrl_c(self):
        self.assertEqual(self.leftovers_after(signal.SIGINT), [])

    def test_nothing_is_left_after_sigterm(self):
        self.assertEqual(self.leftovers_after(signal.SIGTERM), [])

    def test_nothing_is_left_after_sigkill(self):
        self.assertEqual(self.leftovers_after(signal.SIGKILL), [])
