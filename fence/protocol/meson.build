protocol = declare_dependency(
  link_with: static_library('protocol', files('timing.c'),
    c_args: strict,
    dependencies: base,
  ),
  dependencies: base,
)
