core_sources = files(
  'answer.c', 'core.c', 'describe.c', 'desk.c', 'lead.c', 'narrate.c', 'records.c', 'status.c',
)
core_needs = [config, jansson, manager, protocol, zstd]

core = declare_dependency(
  link_with: static_library('core', core_sources, c_args: strict, dependencies: core_needs),
  dependencies: core_needs,
)
