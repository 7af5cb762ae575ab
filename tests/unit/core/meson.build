unit_tests += {'simulator': {'sources': files('test_simulator.c'), 'dependencies': [simulator]}}

simulate = executable('simulate', '../../random/main.c', dependencies: simulator)

test('random', simulate,
  args: ['--random', '--seed', '1', '--count', '3000', '--jobs', '2'],
  suite: ['unit', 'simulator'],
  timeout: 600,
)
# Under the sanitizers these take minutes.
test('simulated-scenarios', find_program('../../random/scenarios.sh'),
  args: [simulate, meson.project_source_root() / 'tests/scenarios'],
  suite: ['unit', 'simulator'] + (get_option('b_sanitize') == 'none' ? [] : ['long']),
  timeout: 600,
)
