net = declare_dependency(
  link_with: static_library('net', files('links.c', 'udp.c'),
    c_args: strict,
    dependencies: [base, libnl, systemd],
  ),
  dependencies: [base, libnl, systemd],
)
