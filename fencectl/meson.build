# The simulator and fence/store each define a disk_write(), and fencectl links both.
product_strict = strict
strict += '-Ddisk_write=simulated_disk_write'
subdir('simulate')
strict = product_strict

fencectl = executable('fencectl',
  files(
    'call.c',
    'check.c',
    'client.c',
    'cluster_file.c',
    'init.c',
    'init_steps.c',
    'invocation.c',
    'join.c',
    'liveness.c',
    'local.c',
    'main.c',
    'output.c',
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
  dependencies: [blkid, config, core, jansson, simulator, smartcols, store, varlink],
  install: true,
)
