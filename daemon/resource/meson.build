resource = declare_dependency(
  link_with: static_library('resource', files('runner.c', 'task.c', 'transient.c', 'unit.c'),
    c_args: strict,
    dependencies: [base, systemd],
  ),
  dependencies: [base, systemd],
)
