/* `fencectl simulate` alone, so that it can be linked against other builds of the protocol. */
#include "fencectl/simulate/simulate.h"

int main(int argc, char **argv)
{
    return simulate_main(argc, argv);
}
