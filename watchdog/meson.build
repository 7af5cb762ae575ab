watchdog = declare_dependency(
  link_with: static_library('watchdog', files('guard.c', 'quirks.c', 'survey.c', 'watchdog.c'),
    c_args: strict,
    dependencies: [base, threads],
  ),
  dependencies: [base, threads],
)
