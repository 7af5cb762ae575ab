if not is_variable('simulator')
  subdir_done()
endif

simulate = executable('simulate', '../../random/main.c', dependencies: simulator)
