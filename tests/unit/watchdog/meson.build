unit_tests += {
  'watchdog-guard': {
    'sources': files('test_guard.c'),
    'dependencies': [watchdog, declare_dependency(link_args: '-Wl,--wrap=dup3')],
  },
  'watchdog-device': {
    'sources': files('test_device.c'),
    'dependencies': [
      watchdog,
      declare_dependency(link_args: '-Wl,--wrap=ioctl,--wrap=write,--wrap=openat64'),
    ],
  },
  'watchdog-survey': {'sources': files('test_survey.c'), 'dependencies': [watchdog]},
  'holder': {
    'sources': files('test_holder.c', '../../../daemon/holder.c'),
    'dependencies': [base, systemd, threads],
  },
  'privileges': {
    'sources': files('test_privileges.c', '../../../daemon/privileges.c'),
    'dependencies': [base, libcap, threads],
  },
}
