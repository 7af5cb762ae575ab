cmocka = dependency('cmocka')

subdir('unit')
subdir('lab')
