#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "daemon/config/duration.h"
#include "daemon/config/spelling.h"
#include "daemon/paths.h"
#include "fencectl/commands.h"
#include "fencectl/output.h"

#define DISK_TIMEOUT_S 10
#define LOOK_TIMEOUT_S 5
/* A 60 s watchdog that fires late and is petted once more by its close takes four minutes. */
#define CHANGE_TIMEOUT_S 600
#define LONGEST_TIMEOUT_NS (SECOND_NS * 3600 * 24 * 365)

/* The command reads its own arguments, and prints its own help. */
#define OWN_OPTIONS (1U << OPTION_COUNT)

struct command {
    const char *name, *operands;
    int (*run)(struct invocation *invocation);
    unsigned least, most; /* operands */
    unsigned options;
    unsigned timeout_s; /* the default; it takes --timeout if it has one */
    const char *summary, *details;
};

static const struct command commands[] = {
    {"status", "", command_status, 0, 0, TAKES(WATCH), LOOK_TIMEOUT_S,
     "Show the nodes, stores and services", "Exits with 3 if there is no daemon or no quorum."},
    {"init", "FILE", command_init, 1, 1, TAKES(NODE) | TAKES(WATCHDOG) | TAKES(FORCE),
     DISK_TIMEOUT_S, "Format the stores of a new cluster, and set up its first node",
     "Every store is checked before any is written. --force overwrites a file system or other\n"
     "signature, a dead cluster's store and node.conf; never a live cluster, a disk in use or\n"
     "the key."},
    {"join", "STORE... --key FILE", command_join, 1, MAX_STORES,
     TAKES(KEY) | TAKES(NODE) | TAKES(WATCHDOG) | TAKES(FORCE), DISK_TIMEOUT_S,
     "Set up this node from the cluster's stores",
     "Give the stores in any order; those left out keep the paths in the cluster file. No store\n"
     "is written. --force replaces a different key or node.conf, and goes on without a store\n"
     "that was left out and is not at its path."},
    {"check", "FILE", command_check, 1, 1, 0, 0, "Check a cluster file",
     "Needs no daemon, store or root. --json prints the file as understood."},
    {"config", "", command_config, 0, 0, 0, LOOK_TIMEOUT_S, "Print the cluster file in force",
     "It is printed as it was written, ready to be edited and applied."},
    {"apply", "FILE", command_apply, 1, 1, TAKES(ABANDON) | TAKES(NO_WAIT), CHANGE_TIMEOUT_S,
     "Replace the cluster file while the cluster runs", "Returns once the services have settled."},
    {"fence", "NODE", command_fence, 1, 1, TAKES(ALREADY_OFF) | TAKES(NO_WAIT), CHANGE_TIMEOUT_S,
     "Reset a node, and wait until that is proven",
     "--already-off is refused while the node beats. If it is untrue, a service may run twice."},
    {"store list", "", command_store_list, 0, 0, 0, DISK_TIMEOUT_S, "List this node's stores",
     "Reads them directly: it needs no daemon, and never writes."},
    {"store dump", "[NAME|PATH]", command_store_dump, 0, 1, TAKES(KEY), DISK_TIMEOUT_S,
     "Show the header, slots, roster and ledger keys of a store, or of all",
     "Reads directly: it needs no daemon, and never writes. Without the key it shows only the\n"
     "header, marked as unauthenticated."},
    {.name = "simulate",
     .summary = "Rehearse faults on a cluster file, in virtual time",
     .run = command_simulate,
     .options = OWN_OPTIONS},
};

static unsigned options_of(const struct command *command)
{
    return command->options | (command->timeout_s ? TAKES(TIMEOUT) : 0) | GLOBAL_OPTIONS;
}

/* Whether the name is that word, or begins with it and a space. */
static bool begins_with_word(const char *name, const char *word)
{
    size_t length = strlen(word);

    return strncmp(name, word, length) == 0 && (name[length] == ' ' || name[length] == '\0');
}

static bool is_group(const char *word)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (begins_with_word(commands[i].name, word) && strcmp(commands[i].name, word) != 0)
            return true;
    return false;
}

static int print_overview(const char *group)
{
    puts("Usage: fencectl COMMAND [OPTIONS]\n\nCommands:");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (!group[0] || begins_with_word(commands[i].name, group))
            printf("  %-11s %s\n", commands[i].name, commands[i].summary);
    puts("\nOptions of every command:");
    options_print_help(GLOBAL_OPTIONS);
    puts("\nExit status: 0 done, 1 failed or refused, 2 bad usage or input, 3 no daemon or no\n"
         "quorum, 4 timed out with the outcome unknown.");
    return EXIT_DONE;
}

static int print_help(const struct command *command)
{
    printf("Usage: fencectl %s%s%s [OPTIONS]\n\n%s.\n%s\n\nOptions:\n", command->name,
           command->operands[0] ? " " : "", command->operands, command->summary, command->details);
    options_print_help(options_of(command));
    if (command->timeout_s)
        printf("\nThe default timeout is %us.\n", command->timeout_s);
    return EXIT_DONE;
}

static int print_version(const struct invocation *invocation)
{
    if (given(invocation, OPTION_JSON))
        print_json(json_pack("{ss}", "version", FENCED_VERSION));
    else
        puts("fencectl " FENCED_VERSION);
    return EXIT_DONE;
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

static int refuse_command(struct invocation *invocation, const char *name, const char *next)
{
    char both[2 * NAME_SIZE + 1];
    struct spelling alone = {.typed = name};
    struct spelling pair = {.typed = both};

    snprintf(both, sizeof(both), "%s %s", name, next ? next : "");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        spelling_offer(&alone, commands[i].name);
        if (strchr(commands[i].name, ' '))
            spelling_offer(&pair, commands[i].name);
    }

    const char *nearest = alone.nearest ? alone.nearest : pair.nearest;
    if (nearest)
        return fail(invocation, EXIT_USAGE, "unknown command '%s'; did you mean '%s'?", name,
                    nearest);
    return fail(invocation, EXIT_USAGE, "unknown command '%s'; `fencectl --help` lists them", name);
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0';
}

/* Gathers the operands at the start of words. */
static int read_arguments(struct invocation *invocation, const struct command *command,
                          char **words)
{
    bool options_ended = false;
    struct error error;

    invocation->operands = words;
    for (int taken; *words; words += taken) {
        taken = 1;
        if (options_ended || !is_option(*words))
            invocation->operands[invocation->operand_count++] = *words;
        else if (strcmp(*words, "--") == 0)
            options_ended = true;
        else
            taken = option_take(invocation, words, options_of(command), &error);
        if (taken < 0)
            return fail(invocation, EXIT_USAGE, "%s: %s", command->name, error.message);
    }
    return EXIT_DONE;
}

static int run_command(struct invocation *invocation, const struct command *command, char **words)
{
    if (command->options == OWN_OPTIONS) {
        invocation->operands = words;
        while (words[invocation->operand_count])
            invocation->operand_count++;
        return command->run(invocation);
    }
    if (read_arguments(invocation, command, words) != EXIT_DONE)
        return EXIT_USAGE;
    if (given(invocation, OPTION_HELP))
        return print_help(command);
    if (given(invocation, OPTION_VERSION))
        return print_version(invocation);
    if (invocation->operand_count < command->least || invocation->operand_count > command->most)
        return fail(invocation, EXIT_USAGE, "too %s arguments; usage: fencectl %s %s",
                    invocation->operand_count < command->least ? "few" : "many", command->name,
                    command->operands);

    const char *timeout = invocation->options[OPTION_TIMEOUT];
    invocation->timeout_ns = command->timeout_s * SECOND_NS;
    if (timeout && (duration_parse(timeout, &invocation->timeout_ns) < 0 ||
                    invocation->timeout_ns == 0 || invocation->timeout_ns > LONGEST_TIMEOUT_NS))
        return fail(invocation, EXIT_USAGE,
                    "--timeout: '%s' is not a time above zero and within a year, such as 30s",
                    timeout);
    return command->run(invocation);
}

static int dispatch(struct invocation *invocation, char **words)
{
    char name[NAME_SIZE] = "";
    struct error error;

    for (int taken; *words; words += taken) {
        taken = is_option(*words) ? option_take(invocation, words, GLOBAL_OPTIONS, &error) : 1;
        if (taken < 0)
            return fail(invocation, EXIT_USAGE, "%s", error.message);
        if (is_option(*words))
            continue;
        if (strcmp(*words, "help") == 0) {
            invocation->options[OPTION_HELP] = "";
            continue;
        }

        size_t length = strlen(name);
        snprintf(name + length, sizeof(name) - length, "%s%s", length ? " " : "", *words);

        const struct command *command = find_command(name);
        if (command)
            return run_command(invocation, command, words + 1);
        if (!is_group(name))
            return refuse_command(invocation, name, words[1]);
    }
    if (given(invocation, OPTION_HELP))
        return print_overview(name);
    if (given(invocation, OPTION_VERSION))
        return print_version(invocation);
    return fail(invocation, EXIT_USAGE, "a command is missing; `fencectl %s%s--help` lists them",
                name, name[0] ? " " : "");
}

int main(int argc, char **argv)
{
    struct invocation invocation = {0};

    invocation.options[OPTION_CONFIG_DIR] = CONFIG_FOLDER;
    invocation.options[OPTION_SOCKET] = CONTROL_SOCKET;
    /* Ahead of the rest, so that a mistake before it is told in JSON too. */
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], "--json") == 0)
            invocation.options[OPTION_JSON] = "";

    int status = sodium_init() < 0 ? fail(&invocation, EXIT_FAILED, "cannot start libsodium")
                                   : dispatch(&invocation, argv + (argc > 0));
    problems_tell(&invocation, status);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "fencectl: cannot write the output: %s\n", strerror(errno));
        return status == EXIT_DONE ? EXIT_FAILED : status;
    }
    return status;
}
