command_line_needs = [config, jansson, smartcols]
command_line = declare_dependency(
  link_with: static_library('command_line',
    files('command_line.c', 'command_table.c', 'invocation.c', 'output.c', 'sentences.c'),
    c_args: strict,
    dependencies: command_line_needs,
  ),
  dependencies: command_line_needs,
)

subdir('simulate')

fencectl = executable('fencectl',
  files(
    'call.c',
    'check.c',
    'client.c',
    'cluster_file.c',
    'events.c',
    'init.c',
    'init_steps.c',
    'join.c',
    'liveness.c',
    'local.c',
    'main.c',
    'requests.c',
    'signatures.c',
    'simulation.c',
    'status.c',
    'store.c',
    'store_json.c',
    'survey.c',
    'workers.c',
  ),
  c_args: strict,
  dependencies: [blkid, command_line, control, core, simulator, store, varlink],
  install: true,
)
