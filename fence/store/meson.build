store = declare_dependency(
  link_with: static_library('store', files('disk.c', 'format.c', 'key_file.c'),
    c_args: strict,
    dependencies: [protocol, xxhash],
  ),
  dependencies: [protocol, xxhash],
)

store_io = declare_dependency(
  link_with: static_library('store-io', files('bank_io.c', 'opener.c', 'slot_io.c'),
    c_args: strict,
    dependencies: [store, threads, uring],
  ),
  dependencies: [store, threads, uring],
)
