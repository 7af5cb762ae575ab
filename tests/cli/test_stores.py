import fcntl
import os
import shutil
import signal
from contextlib import contextmanager

from .case import MIB, Case, patch


@contextmanager
def hanging(path):
    """While this process holds a lease on the file, another's open() blocks."""
    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
    try:
        with path.open("r+b") as file:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            yield
    finally:
        signal.signal(signal.SIGIO, handler)


class Formatted(Case):
    def setUp(self):
        super().setUp()
        self.a, self.b, self.c = self.paths = self.disks()
        self.init(self.paths)

    def swap(self, one, other):
        one.rename(self.folder / "spare")
        other.rename(one)
        (self.folder / "spare").rename(other)

    def other_cluster(self, name):
        """Under the same key, so that only the ids tell."""
        shutil.copytree(self.folder / "alpha", self.folder / "other", dirs_exist_ok=True)
        paths = self.disks(f"{name}1 {name}2 {name}3")
        self.init(paths, "--force", name=name, on="other")
        return paths


class Join(Formatted):
    def words(self, *paths):
        return ["join", *paths, "--key", self.key, "--node=beta"]

    def join(self, *paths):
        stores = self.json(*self.words(*paths), on="beta")["stores"]
        conf = (self.folder / "beta/node.conf").read_text()
        for name, store in stores.items():
            self.assertIn(f"[store {name}]\npath = {store['path']}\n", conf)
        return [self.folder / store["path"] for store in stores.values()]

    def refuses(self, paths, *reasons, **more):
        self.refused(self.words(*paths), *reasons, on="beta", **more)

    def test_any_order_and_writes_no_store(self):
        beta = self.folder / "beta"
        with self.nothing_changes(but=[beta, beta / "key", beta / "node.conf"]):
            self.assertEqual(self.join("c", "./a", self.b), self.paths)
        self.assertEqual((beta / "key").read_text(), self.key.read_text())
        self.assertEqual((beta / "key").stat().st_mode & 0o777, 0o600)
        with self.nothing_changes():
            self.assertEqual(self.join(self.b), self.paths)

    def test_keeps_a_link_as_it_was_given(self):
        link = self.folder / "by-id"
        link.symlink_to(self.b)
        self.assertEqual(self.join(link), [self.a, link, self.c])

    def test_swapped_paths_are_matched_by_header(self):
        self.swap(self.b, self.c)
        for given in (self.paths, [self.a]):
            self.assertEqual(self.join(*given), [self.a, self.c, self.b])

    def test_swapped_path_that_is_left_out(self):
        self.swap(self.a, self.b)
        self.refuses([self.a], "store lun1", "both store lun2", "give the one")

    def test_wrong_key(self):
        self.key.write_text("ab" * 32)
        self.refuses(self.paths, f"{self.a}: wrong key", f"{self.c}: wrong key")
        self.key.write_text("ab" * 31)
        self.refuses(self.paths, "not a cluster key", status=2)
        self.refused(["join", self.a], "--key", status=2)

    def test_blank_foreign_torn_and_too_small(self):
        blank, foreign = self.disks("blank foreign")
        patch(foreign, 0, b"something else")
        patch(self.b, 200, b"torn")
        os.truncate(self.c, 8 * MIB)
        self.refuses([self.a, blank, foreign, self.b, self.c], f"{blank}: it is blank",
                     f"{foreign}: it is not a fenced store", f"{self.b}: its header is torn",
                     f"{self.c}: it is too small")

    def test_stores_of_different_clusters(self):
        self.refuses([self.a, self.other_cluster("test")[1]], "different clusters", "test2")
        self.refuses([self.a, self.other_cluster("prod")[1]], "two runs")

    def test_same_store_twice(self):
        clone = shutil.copy(self.a, self.folder / "clone")
        self.refuses([self.a, self.b, clone], clone, "both store lun1", "clone")
        self.refuses([self.a, self.b, self.a], "both store lun1", "they are the same disk")

    def test_path_of_the_cluster_file_is_another_disk_here(self):
        self.other_cluster("test")[2].rename(self.c)
        self.refuses([self.a], f"store lun3 ({self.c})", "different clusters")
        self.assertIn("lun3", self.ctl(*self.words(self.a), "--force", on="beta").stderr)

    def test_store_that_is_left_out_may_be_away(self):
        self.c.unlink()
        self.assertIn("warning: store lun3", self.ctl(*self.words(self.a), on="beta").stderr)
        self.assertEqual(self.join(self.a), self.paths)

    def test_node_not_in_the_cluster(self):
        self.refused([*self.words(self.a), "--node=gamma"], "no node 'gamma'", "alpha, beta",
                     on="beta", status=2)

    def test_replaces_key_and_node_conf_only_by_force(self):
        self.init(self.disks("x"), name="old", on="beta")
        self.refuses([self.a], "a different key", "node.conf is different")
        self.ctl(*self.words(self.a), "--force", on="beta")
        self.ctl("store", "list", on="beta")
        self.refused([*self.words(self.a), "--watchdog=/w1"], "its watchdog is", on="beta")


class Look(Formatted):
    def states(self, *options, status=1):
        stores = self.json("store", "list", *options, status=status)["stores"]
        return [store.get("reason", store["state"]) for store in stores.values()]

    def test_list_and_dump_never_write(self):
        with self.nothing_changes():
            self.assertEqual(self.states(status=0), ["ok"] * 3)
            self.assertRegex(self.ctl("store", "list").stdout, rf"lun2 +ok +prod .*{self.b}")
            self.assertRegex(self.ctl("store", "dump", "b").stdout, r"\n1 +beta +2 +unused")
            dump = self.json("store", "dump", "LUN2")["stores"]
        self.assertEqual(list(dump), ["lun2"])
        self.assertEqual([entry["node"] for entry in dump["lun2"]["roster"]], ["alpha", "beta"])
        self.assertEqual([record["key"] for record in dump["lun2"]["ledger"]["keys"]],
                         ["config", "node/000", "node/001"])
        self.refused(["store", "dump", "lnu2"], "did you mean 'lun2'", status=2)

    def test_header_alone_without_the_key(self):
        self.assertIn("unauthenticated", self.ctl("store", "dump", self.b, on="none").stdout)
        store = self.json("store", "dump", self.b, on="none")["stores"]["lun2"]
        self.assertFalse(store["header"]["authenticated"])
        self.assertNotIn("slots", store)
        self.assertIn("slots", self.json("store", "dump", self.b, "--key", self.key,
                                         on="none")["stores"]["lun2"])
        self.key.write_text("ab" * 32)
        store = self.json("store", "dump", self.b, status=1)["stores"]["lun2"]
        self.assertIn("wrong key", store["reason"])
        self.assertFalse(store["header"]["authenticated"])

    def test_dump_shows_damage(self):
        patch(self.a, 4096 + 30, b"torn")
        patch(self.a, 4096 + 32 * 8192 + 80, b"torn")
        store = self.json("store", "dump", "lun1", status=1)["stores"]["lun1"]
        self.assertIn("ledgers", store["reason"])
        self.assertEqual(store["slots"][0]["valid_sectors"], 1)

    def test_swapped_cloned_and_other_disks_are_named(self):
        self.swap(self.a, self.b)
        self.assertRegex("|".join(self.states()), r"to store lun2.*\|.*to store lun1.*\|ok")
        shutil.copy(self.b, self.a)
        self.assertRegex("|".join(self.states()), r"ok\|.*to store lun1.*\|ok")

    def test_store_of_another_cluster_is_the_odd_one_out(self):
        self.other_cluster("test")[0].rename(self.a)
        self.assertRegex("|".join(self.states()), r"different clusters.*\|ok\|ok")

    def test_hung_disk_is_named_and_the_others_are_read(self):
        hung = "it did not answer within 3s"
        with self.nothing_changes(), hanging(self.a):
            self.assertEqual(self.states("--timeout=3"), [hung, "ok", "ok"])
            for words in (["join", *self.paths, "--key", self.key],
                          ["init", "cluster.conf", "--force"]):
                error = self.json(*words, "--node=beta", "--timeout=3", on="beta", status=1)
                self.assertRegex(error["error"], rf"\A[^\n]*{self.a}\)?: {hung}\Z")
