store = declare_dependency(
  link_with: static_library('store', files('disk.c', 'format.c', 'key_file.c'),
    c_args: strict,
    dependencies: [protocol, uring, xxhash],
  ),
  dependencies: [protocol, uring, xxhash],
)

store_io = declare_dependency(
  link_with: static_library('store-io', files('bank_io.c', 'opener.c', 'slot_io.c'),
    c_args: strict,
    dependencies: [store, threads],
  ),
  dependencies: [store, threads],
)
