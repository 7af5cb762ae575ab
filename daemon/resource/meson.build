resource = declare_dependency(
  link_with: static_library('resource', files('runner.c', 'task.c', 'transient.c', 'unit.c'),
    files('shutdown.c'),
    c_args: strict,
    dependencies: [base, systemd, xxhash],
  ),
  dependencies: [base, systemd],
)
