unit_tests += {
  'order-call': {'sources': files('order_call.c'), 'dependencies': [control]},
  'varlink-client': {
    'sources': files('client.c', 'varlink_bed.c', '../../../fencectl/client.c'),
    'dependencies': [threads, varlink],
  },
  'varlink-message': {'sources': files('varlink_message.c'), 'dependencies': [varlink]},
  'varlink-server': {
    'sources': files('varlink_server.c', 'varlink_bed.c'),
    'dependencies': [varlink],
  },
}
