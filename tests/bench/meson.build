executable('bench-planner', 'planner.c', dependencies: manager)
