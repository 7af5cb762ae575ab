store = declare_dependency(
  link_with: static_library('store', files('disk.c', 'format.c', 'key_file.c'),
    c_args: strict,
    dependencies: [protocol, xxhash],
  ),
  dependencies: [protocol, xxhash],
)
