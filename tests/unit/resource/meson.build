unit_tests += {
  'resource': {'sources': files('mock.c', 'test_runner.c'), 'dependencies': [resource]},
}
