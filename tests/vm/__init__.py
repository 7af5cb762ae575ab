"""The VM bed: scenarios on QEMU guests, with real kernels and watchdogs. See docs/vm.md."""
