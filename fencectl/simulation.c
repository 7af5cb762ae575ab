#include "fencectl/commands.h"
#include "fencectl/simulate/simulate.h"

int command_simulate(struct invocation *invocation)
{
    CLEANUP(freep) char **words = calloc(invocation->operand_count + 4, sizeof(*words));
    int count = 0;

    if (!words)
        return fail(invocation, EXIT_FAILED, "out of memory");
    words[count++] = "simulate";
    /* These two may have come before the command's name. */
    if (given(invocation, OPTION_JSON))
        words[count++] = "--json";
    if (given(invocation, OPTION_HELP))
        words[count++] = "--help";
    for (unsigned i = 0; i < invocation->operand_count; i++)
        words[count++] = invocation->operands[i];
    return simulate_main(count, words);
}
