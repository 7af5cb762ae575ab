#pragma once

/* `fencectl simulate`. argv[0] is the command's own word, and the rest its arguments, --json and
 * --help included. Returns the exit status: 0 passed, 1 failed, 2 bad usage or input. */
int simulate_main(int argc, char **argv);
