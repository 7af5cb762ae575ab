varlink = declare_dependency(
  link_with: static_library('varlink',
    files('varlink_call.c', 'varlink_connection.c', 'varlink_message.c', 'varlink_server.c'),
    c_args: strict,
    dependencies: [base, jansson, systemd],
  ),
  dependencies: [base, jansson, systemd],
)
