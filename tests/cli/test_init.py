import fcntl
import itertools
import os
import socket
import struct
import subprocess
import threading
from contextlib import contextmanager

from .case import MIB, Case, patch

# docs/formats.md gives these.
SEQUENCE_AT = 4096 + 26 + 33
TIMEOUT_AT = 4096 + 26 + 105


def make_ext4(path):
    subprocess.run(["/usr/sbin/mkfs.ext4", "-qF", path], check=True)


def make_swap(path):
    subprocess.run(["/usr/sbin/mkswap", "-q", path], check=True)


def make_partition_table(path):
    patch(path, 446, struct.pack("<B3xB3xII", 0, 0x83, 2048, 8192))
    patch(path, 510, b"\x55\xaa")


def make_raid_member(path):
    """Metadata 0.90 lies at the end, where formatting writes nothing."""
    patch(path, 16 * MIB - 65536, struct.pack("<III", 0xa92b4efc, 0, 90))


SIGNATURES = {"ext4": make_ext4, "swap": make_swap, "partition table": make_partition_table,
              "linux_raid_member": make_raid_member}


@contextmanager
def beating(path, every_s=0.05):
    """Another machine, as a disk sees it."""
    stop = threading.Event()

    def beat():
        for sequence in itertools.count(1):
            if stop.wait(every_s):
                return
            patch(path, SEQUENCE_AT, struct.pack("<Q", sequence))

    patch(path, TIMEOUT_AT, struct.pack("<Q", 30 * 10**9))
    thread = threading.Thread(target=beat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class Init(Case):
    def refuses(self, paths, *reasons, options=(), **more):
        self.refused(["init", self.cluster_file(paths), "--node=alpha", *options], *reasons, **more)

    def test_formats_the_stores_and_sets_the_node_up(self):
        paths = [self.disk("a", 64 * MIB), self.disk("b"), self.disk("c", 20 * MIB + 100)]
        told = self.ctl("init", self.cluster_file(paths), "--node", "ALPHA", "--watchdog", "/w1")
        self.assertIn(f"fencectl join {paths[0]} {paths[1]} {paths[2]} --key", told.stdout)
        self.assertRegex(self.key.read_text(), r"\A[0-9a-f]{64}\n\Z")
        self.assertEqual(self.key.stat().st_mode & 0o777, 0o600)
        self.assertIn("name = alpha\nwatchdog = /w1\n",
                      (self.folder / "alpha/node.conf").read_text())
        headers = [store["header"] for store in self.json("store", "list")["stores"].values()]
        self.assertEqual([header["index"] for header in headers], [0, 1, 2])
        self.assertEqual({header["ledger_bank_bytes"] for header in headers}, {192512})
        self.assertEqual(len({header["id"] for header in headers}), 3)

    def test_node_defaults_to_the_host_name(self):
        host = socket.gethostname().split(".")[0]
        rest = "" if host in ("alpha", "beta") else f"[node {host}]\naddress = 192.0.2.3\n"
        self.assertEqual(self.json("init", self.cluster_file(self.disks("a"), rest=rest))["node"],
                         host)

    def test_512_4k_and_mixed_disks_behave_alike(self):
        self.use_odd_disks()
        for names, sectors in (("a.512", [512]), ("b.4k", [4096]),
                               ("c.4k d.512 e.4k", [4096, 512, 4096])):
            with self.subTest(names):
                paths = self.disks(names)
                self.init(paths, on=names[0])
                self.ctl("join", *paths, "--key", f"{names[0]}/key", "--node=beta", on=names[0] * 2)
                stores = self.json("store", "dump", on=names[0] * 2)["stores"].values()
                self.assertEqual([store["header"]["sector_bytes"] for store in stores], sectors)
                for store in stores:
                    self.assertEqual([slot["valid_sectors"] for slot in store["slots"]], [2, 2])

    def test_store_moved_to_larger_sectors_is_refused(self):
        self.use_odd_disks()
        path = self.disk("a.512")
        self.init([path])
        self.refused(["join", path.rename(self.folder / "a.4k"), "--key", self.key, "--node=beta"],
                     "a.4k", "4096-byte sectors here", on="beta")

    def test_signature_on_the_last_store_spares_all(self):
        for name, make in SIGNATURES.items():
            with self.subTest(name):
                paths = [*self.disks("a b"), self.disk(name.replace(" ", "-"))]
                make(paths[2])
                self.refuses(paths, f"store lun3 ({paths[2]})", name, "--force")

    def test_force_wipes_signatures(self):
        for name, make in SIGNATURES.items():
            with self.subTest(name):
                path = self.disk(name.replace(" ", "-"))
                make(path)
                self.init([path], "--force")
                self.assertEqual(subprocess.check_output(["/usr/sbin/wipefs", "-n", path]), b"")
                self.ctl("store", "list")

    def test_existing_or_torn_store(self):
        paths = self.disks("a")
        self.init(paths, name="old", on="other")
        self.refuses(paths, paths[0], "already store lun1 of cluster old")
        patch(paths[0], 100, b"torn")
        self.refuses(paths, paths[0], "torn")
        self.init(paths, "--force")
        self.assertEqual(self.json("store", "list")["stores"]["lun1"]["header"]["cluster"], "prod")

    def test_live_cluster_even_by_force_under_another_key_or_with_no_header(self):
        paths = self.disks()
        self.init([paths[1]], name="old", on="other")
        make_ext4(paths[0])
        words = ["init", self.cluster_file(paths), "--node=alpha", "--force"]
        for damage in (b"", b"\0" * 4096, b"junk"):
            patch(paths[1], 0, damage)
            before = paths[1].read_bytes()
            with self.subTest(damage[:4]), self.nothing_changes(but=[paths[1]]), beating(paths[1]):
                error = self.json(*words, status=1)["error"]
                self.assertIn(f"store lun2 ({paths[1]}): a live cluster", error)
            after = paths[1].read_bytes()
            self.assertTrue(after[:4096] + after[4608:] == before[:4096] + before[4608:])

    def test_watches_for_the_timeout_that_the_slots_declare(self):
        paths = self.disks("a")
        self.init(paths, on="other")
        with beating(paths[0], every_s=2):
            told = self.ctl("init", "cluster.conf", "--node=alpha", "--force", status=1).stderr
        self.assertIn("for 30s", told)
        self.assertIn("live cluster named prod", told)

    def test_store_that_is_locked_on_this_machine(self):
        paths = self.disks("a")
        with paths[0].open("r+b") as file:
            lock = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 4096, 1024, 0)
            fcntl.fcntl(file, fcntl.F_OFD_SETLK, lock)
            self.refuses(paths, paths[0], "in use", options=["--force"])

    def test_one_disk_listed_twice(self):
        self.use_odd_disks()
        a, b = self.disks("a b")
        patch(a, 8 * MIB, b"to be kept")
        (self.folder / "symbolic").symlink_to(a)
        (self.folder / "hard").hardlink_to(a)
        (self.folder / "hidden.alias").hardlink_to(a)
        self.refuses([a, b, a], "already the path of store lun1", status=2)
        for name in ("symbolic", "hard", "hidden.alias"):
            with self.subTest(name):
                self.refuses([a, b, self.folder / name], "the same disk", "lun1", "lun3",
                             options=["--force"])

    def test_names_every_bad_store_at_once(self):
        paths = [self.disk("small", 16 * MIB - 1), self.folder / "missing", self.folder]
        self.refuses(paths, f"lun1 ({paths[0]}): it is too small", "no such file", "fallocate",
                     "neither a block device nor a regular file", options=["--force"])

    def test_bad_input(self):
        self.refuses(["auto"], "cluster.conf:4", "path = auto", status=2)
        file = self.cluster_file(self.disks("a"))
        self.refused(["init", file, "--node=alpah"], "did you mean 'alpha'", status=2)
        self.refused(["init", file, "--node=alpha", "--watchdog=w"], "absolute", status=2)
        self.refused(["init", file, "--node=alpha", "--watchdog=/a\nb"], "control", status=2)

    def test_ledger_that_would_not_fit(self):
        services = "".join(f"[service s{i}]\ncommand = /bin/true\n" for i in range(1000))
        file = self.cluster_file(self.disks("a"), "name = prod\nmax_nodes = 128", services)
        self.refused(["init", file, "--node=alpha"], "lun1", "too small", "max_nodes")

    def test_node_that_is_set_up(self):
        self.init(self.disks("a"))
        self.refuses(self.disks("b"), "node.conf exists")

    def test_key_is_kept_and_never_overwritten(self):
        paths = self.disks("a")
        self.key.parent.mkdir()
        self.key.write_text("not a key\n")
        self.refuses(paths, "not a cluster key", options=["--force"])
        self.key.write_text("AB" * 32)
        self.key.chmod(0o644)
        self.init(paths, "--force")
        self.assertEqual(self.key.read_text(), "AB" * 32)
        self.assertEqual(self.key.stat().st_mode & 0o777, 0o600)
        self.ctl("store", "list")
