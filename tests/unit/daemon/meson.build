unit_tests += {
  'daemon-state': {'sources': [files('test_state.c'), state_files], 'dependencies': [store, threads]},
}
