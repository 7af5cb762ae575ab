"""Tests of the lab itself: that its faults are real, and its checks can fail."""
