manager = declare_dependency(
  link_with: static_library('manager',
    files(
      'agent.c',
      'apply.c',
      'describe.c',
      'local.c',
      'placement.c',
      'plan.c',
      'record.c',
      'report.c',
      'states.c',
    ),
    c_args: strict,
    dependencies: [base, config, xxhash],
  ),
  dependencies: [base, config, xxhash],
)
