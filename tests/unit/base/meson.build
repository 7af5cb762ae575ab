unit_tests += {
  'base-bytes': {'sources': files('bytes.c'), 'dependencies': [base]},
  'base-clock': {'sources': files('clock.c'), 'dependencies': [base]},
  'base-file': {'sources': files('file.c'), 'dependencies': [base]},
  'base-table': {'sources': files('table.c'), 'dependencies': [base]},
}
