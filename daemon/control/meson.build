varlink = declare_dependency(
  link_with: static_library('varlink',
    files('varlink_call.c', 'varlink_connection.c', 'varlink_message.c', 'varlink_server.c'),
    c_args: strict,
    dependencies: [base, jansson, systemd],
  ),
  dependencies: [base, jansson, systemd],
)

control_needs = [config, jansson]
control = declare_dependency(
  link_with: static_library('control',
    files('order_call.c', 'parameters.c'),
    c_args: strict,
    dependencies: control_needs,
  ),
  dependencies: control_needs,
)
