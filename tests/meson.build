cmocka = dependency('cmocka')

subdir('unit')
subdir('cli')
subdir('lab')
subdir('fuzz')
subdir('vm')
