"""docs/postgresql.md, followed step by step on two guests."""

import ipaddress
import itertools
import secrets
import sys
import unittest
from contextlib import closing

from ..bed.bed import COMMAND_TIMEOUT_S, write_file_command
from ..bed.cli import print_journals, timeline
from ..bed.cluster import ClusterFile
from ..bed.faults import Disk
from ..bed.runner import Runner
from .image import TREE
from .rows import Committer
from .vm import Vm

EXAMPLE = TREE / "examples/postgresql"
DISKS = {"/dev/mapper/fence": Disk(512), "/dev/mapper/pgdata": Disk(512, 256 << 20)}
PROGRESS_ROWS = 100


class HowTo(unittest.TestCase):
    def setUp(self):
        self.cluster = ClusterFile.load(EXAMPLE / "cluster.conf")
        self.bed = self.enterContext(closing(Vm(self.cluster, timeline(sys.stdout))))
        self.bed.open(DISKS)
        self.bed.rack.switch.add_client(ipaddress.ip_address("192.0.2.100"))
        self.runner = Runner(self.bed)
        self.password = secrets.token_hex(8)
        self.client = Committer("192.0.2.50", self.password)
        self.addCleanup(self.client.stop)

    def follow(self, node, step, may_go_down=False):
        self.bed.log(f"> {node}: {step}")
        run = self.runner.do_try if may_go_down else self.runner.do_on
        run(node, f"set -e; cd /tmp; export APP_PASSWORD={self.password}\n"
            + (EXAMPLE / f"{step}.sh").read_text())

    def build_cluster(self):
        for node in self.cluster.nodes:
            self.assertEqual(self.bed.run_for_setup(node, "systemctl disable fenced").status, 0)
        self.runner.do_boot(self.cluster.nodes)
        for node in self.cluster.nodes:
            self.follow(node, "prepare-node")
        self.follow("alpha", "prepare-volume")
        self.runner.do_on("alpha", write_file_command("/tmp/cluster.conf", self.cluster.text))
        self.follow("alpha", "init")
        key = self.bed.run("alpha", "base64 -w0 /etc/fenced/key").stdout
        self.runner.do_on("beta", f"umask 077; echo {key} | base64 -d >/tmp/key")
        self.follow("beta", "join")
        self.wait_for(lambda: None if "db: running on alpha" in self.bed.journal("alpha")
                      else "db has not started")
        self.runner.do_expect_node("beta", "online")
        self.follow("alpha", "create-database")
        for node in self.cluster.nodes:
            self.runner.do_on(node, "sync")  # The crash comes before the kernel would have.

    def wait_for(self, objection):
        """From outside: polling a guest's status would take the CPU that PostgreSQL starts on."""
        self.runner.wait_until(objection, COMMAND_TIMEOUT_S)

    def wait_for_move_to(self, node):
        self.wait_for(lambda: None if self.bed.copies.nodes_running("db") == [node]
                      else f"db has not moved to {node}")

    def expect_service_on(self, node):
        self.wait_for_move_to(node)
        goal = len(self.client.acknowledged) + PROGRESS_ROWS
        self.wait_for(lambda: None if len(self.client.acknowledged) >= goal
                      else f"the client is stuck; its last error: {self.client.last_error}")
        self.runner.do_expect("db", "started", node)

    def crash(self):
        self.runner.do_crash(["alpha"])
        self.expect_service_on("beta")
        self.runner.do_boot(["alpha"])
        self.runner.do_expect_node("alpha", "online")

    def drain(self):
        self.follow("alpha", "drain")
        self.expect_service_on("alpha")
        self.follow("alpha", "resume")
        self.expect_service_on("beta")

    def rolling_reboot(self):
        for node, other in (("beta", "alpha"), ("alpha", "beta")):
            old_boot = self.runner.boot_ids([node])
            self.follow(node, "reboot", may_go_down=True)
            self.wait_for_move_to(other)
            self.runner.wait_for_new_boots(old_boot)
            self.runner.do_expect_node(node, "online")
            self.expect_service_on("beta")

    def test_no_acknowledged_row_is_lost(self):
        spans = {}
        try:
            self.build_cluster()
            self.client.start()
            self.expect_service_on("alpha")
            first = 0
            for fault in (self.crash, self.drain, self.rolling_reboot):
                self.bed.log(f"> {fault.__name__}")
                fault()
                last = len(self.client.acknowledged)
                spans[fault.__name__], first = (first, last), last
            self.client.stop()
            stored = self.client.stored()
            self.runner.check_invariants()
            self.assertEqual(self.bed.resets, [])
        except Exception:
            print_journals(self.bed)
            raise

        acknowledged = self.client.acknowledged
        for name, (first, last) in spans.items():
            times = [at for _, at in acknowledged[max(first - 1, 0):last]]
            gap_s = max(later - earlier for earlier, later in itertools.pairwise(times))
            lost = sum(row not in stored for row, _ in acknowledged[first:last])
            print(f"measured: {name}: {last - first} rows acknowledged, {lost} lost, "
                  f"longest gap {gap_s:.1f} s")
        self.assertEqual([row for row, _ in acknowledged if row not in stored], [])
