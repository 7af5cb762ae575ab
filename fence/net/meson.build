net = declare_dependency(
  link_with: static_library('net', files('links.c', 'udp.c'),
    c_args: strict,
    dependencies: [base, libnl, systemd],
  ),
  dependencies: [base, libnl, systemd],
)

packet = declare_dependency(
  link_with: static_library('packet', files('packet.c'), c_args: strict, dependencies: protocol),
  dependencies: protocol,
)
