#pragma once

/* One run of fencectl: what was typed, and what has gone wrong so far. */

#include "base/bytes.h"
#include "base/error.h"
#include "daemon/manager/order.h"

enum exit_status {
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_USAGE,
    EXIT_NO_CLUSTER,
    EXIT_OUTCOME_UNKNOWN,
};

enum option {
    OPTION_NODE,
    OPTION_KEY,
    OPTION_WATCHDOG,
    OPTION_FORCE,
    OPTION_WATCH,
    OPTION_FOLLOW,
    OPTION_OF_NODE,
    OPTION_OF_SERVICE,
    OPTION_ABANDON,
    OPTION_DRY_RUN,
    OPTION_ALREADY_OFF,
    OPTION_NO_WAIT,
    OPTION_MAX_WAIT,
    OPTION_TIMEOUT,
    OPTION_STOP_TIMEOUT,
    OPTION_JSON,
    OPTION_CONFIG_DIR,
    OPTION_SOCKET,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT,
};

#define TAKES(name) (1U << OPTION_##name)
#define GLOBAL_OPTIONS \
    (TAKES(JSON) | TAKES(CONFIG_DIR) | TAKES(SOCKET) | TAKES(HELP) | TAKES(VERSION))

struct invocation {
    char name[NAME_SIZE]; /* of the command, or of as much of it as was typed */
    const struct command *command;
    const char *options[OPTION_COUNT]; /* NULL if not given; "" for a flag */
    char **operands;
    unsigned operand_count;
    uint64_t timeout_ns; /* how long to wait */
    struct order order;
    struct writer problems; /* a line each */
};

static inline bool given(const struct invocation *invocation, enum option option)
{
    return invocation->options[option] != NULL;
}

/* Takes the option at words[0] and its value. Returns how many words that was, or -EINVAL. */
int option_take(struct invocation *invocation, char *const *words, unsigned allowed,
                struct error *error);
const char *option_name(enum option option);
void options_print_help(unsigned options);

/* Notes a problem, to be told when the command ends. */
void problem_add(struct invocation *invocation, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same as an expression: return fail(invocation, EXIT_USAGE, ...). */
#define fail(invocation, status, ...) (problem_add((invocation), __VA_ARGS__), (status))

static inline bool has_problems(const struct invocation *invocation)
{
    return invocation->problems.size > 0 || invocation->problems.failed;
}

/* Tells the problems on stderr and, with --json, as one object on stdout. Then forgets them. */
void problems_tell(struct invocation *invocation, int status);
