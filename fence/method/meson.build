# Tests take this file alone, so that they hold no code that could end the machine.
self_fence_source = files('self_fence.c')

method = declare_dependency(
  link_with: static_library('method', self_fence_source, files('machine.c'),
    c_args: strict,
    dependencies: base,
  ),
  dependencies: base,
)
