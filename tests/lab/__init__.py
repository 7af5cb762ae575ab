"""The lab: real daemons under real systemd, in namespaces. See docs/testing.md."""
