import unittest
from dataclasses import replace

from .comparison import CASES, observe_both

REOPEN = "open while running"


class LabAgainstKernel(unittest.TestCase):
    def compare(self, *quirks):
        kernel, lab = observe_both(list(quirks))
        # The lab errs towards petting here on purpose, as drivers outside the kernel's core do.
        self.assertEqual(kernel[REOPEN].fires_after_s, 2)
        self.assertEqual(lab[REOPEN], replace(kernel[REOPEN], fires_after_s=4))
        for case in CASES.keys() - {REOPEN}:
            with self.subTest(case):
                self.assertEqual(kernel[case], lab[case], "the kernel's, then the lab's")
        # Two watchdogs that never fired would be equal too.
        self.assertEqual(kernel["left alone"].fires_after_s, 2)
        self.assertEqual(kernel["keepalive"].fires_after_s, 4)
        self.assertEqual(kernel["close with V"].fires_after_s, 4 if "nowayout" in quirks else None)

    def test_i6300esb(self):
        self.compare()

    def test_i6300esb_nowayout(self):
        self.compare("nowayout")

    def test_softdog(self):
        self.compare("softdog")

    def test_softdog_nowayout(self):
        self.compare("softdog", "nowayout")
