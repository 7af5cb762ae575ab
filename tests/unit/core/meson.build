unit_tests += {'simulator': {'sources': files('test_simulator.c'), 'dependencies': [simulator]}}

simulate = executable('simulate', '../../random/main.c', dependencies: simulator)

test('random', simulate,
  args: ['--random', '--seed', '1', '--count', '3000', '--jobs', '2'],
  suite: ['unit', 'simulator'],
  timeout: 600,
)
# Rare cases that the first seeds do not reach.
foreach name, seed : {
  'abandoned-standby': '339646',
  'probe-after-leaving': '778840',
}
  test('random-' + name, simulate, args: ['--random', '--seed', seed], suite: ['unit', 'simulator'])
endforeach
test('simulated-scenarios', find_program('../../random/scenarios.sh'),
  args: [simulate, meson.project_source_root() / 'tests/scenarios'],
  suite: ['unit', 'simulator'],
  timeout: 600,
)
