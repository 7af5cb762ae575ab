cmocka = dependency('cmocka')

subdir('unit')
subdir('bench')
subdir('cli')
subdir('lab')
subdir('fuzz')
subdir('vm')
