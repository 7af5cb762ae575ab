unit_tests += {
  'udp': {
    'sources': files('test_udp.c'),
    'dependencies': [net, declare_dependency(link_args: '-Wl,--wrap=socket')],
  },
  'links': {'sources': files('test_links.c'), 'dependencies': [net]},
}
