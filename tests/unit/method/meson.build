# Never the `method` dependency: it holds the real reboot.
unit_tests += {
  'self-fence': {'sources': [files('test_self_fence.c'), self_fence_source], 'dependencies': [base]},
}
