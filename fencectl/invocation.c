#include "fencectl/invocation.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "daemon/config/spelling.h"
#include "daemon/paths.h"
#include "fencectl/output.h"

static const struct option_help {
    const char *name, *value, *purpose;
} known[OPTION_COUNT] = {
    [OPTION_NODE] = {"--node", "NAME", "this node's name in the cluster (default: the host name)"},
    [OPTION_KEY] = {"--key", "FILE", "a copy of the first node's " KEY_PATH},
    [OPTION_WATCHDOG] = {"--watchdog", "DEVICE", "this node's watchdog (default: /dev/watchdog)"},
    [OPTION_FORCE] = {"--force", NULL, "overwrite what is there, as described above"},
    [OPTION_WATCH] = {"--watch", NULL, "print it again every second, until interrupted"},
    [OPTION_FOLLOW] = {"--follow", NULL, "go on printing new ones, until interrupted"},
    [OPTION_OF_NODE] = {"--node", "NAME", "only those about this node"},
    [OPTION_OF_SERVICE] = {"--service", "NAME", "only those about this service, or its instances"},
    [OPTION_ABANDON] = {"--abandon", NULL, "drop running services that the file no longer has"},
    [OPTION_DRY_RUN] = {"--dry-run", NULL, "change nothing; show what would start, stop or move"},
    [OPTION_ALREADY_OFF] = {"--already-off", NULL, "give your word that the node is off"},
    [OPTION_NO_WAIT] = {"--no-wait", NULL, "do not wait for the outcome"},
    [OPTION_MAX_WAIT] = {"--max-wait", "T", "how long to wait for the outcome"},
    [OPTION_TIMEOUT] = {"--timeout", "T", "how long to wait for an answer"},
    [OPTION_STOP_TIMEOUT] = {"--timeout", "T",
                             "how long it has to stop before it is killed; 0 kills at once"},
    [OPTION_JSON] = {"--json", NULL, "print the result, or the error, as one JSON object"},
    [OPTION_CONFIG_DIR] = {"--config-dir", "DIR",
                           "where key and node.conf are (default: " CONFIG_FOLDER ")"},
    [OPTION_SOCKET] = {"--socket", "PATH", "the daemon's socket (default: " CONTROL_SOCKET ")"},
    [OPTION_HELP] = {"--help", NULL, "print help"},
    [OPTION_VERSION] = {"--version", NULL, "print the version"},
};

static int find_option(const char *name, unsigned allowed, struct error *error)
{
    struct spelling spelling = {.typed = name};

    for (int option = 0; option < OPTION_COUNT; option++) {
        if (!(allowed >> option & 1))
            continue;
        if (strcmp(known[option].name, name) == 0)
            return option;
        spelling_offer(&spelling, known[option].name);
    }
    if (spelling.nearest)
        return error_set(error, -EINVAL, "unknown option '%s'; did you mean '%s'?", name,
                         spelling.nearest);
    return error_set(error, -EINVAL, "unknown option '%s'; --help lists the options", name);
}

int option_take(struct invocation *invocation, char *const *words, unsigned allowed,
                struct error *error)
{
    const char *word = strcmp(words[0], "-h") == 0 ? "--help" : words[0];
    const char *equals = strchr(word, '=');
    char name[64];

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);

    int option = find_option(name, allowed, error);
    if (option < 0)
        return option;
    if (!known[option].value) {
        invocation->options[option] = "";
        return equals ? error_set(error, -EINVAL, "%s takes no value", name) : 1;
    }

    const char *value = equals ? equals + 1 : words[1];
    if (!value || !value[0] || (!equals && strncmp(value, "--", 2) == 0))
        return error_set(error, -EINVAL, "%s needs a value: %s %s", name, name,
                         known[option].value);
    invocation->options[option] = value;
    return equals ? 1 : 2;
}

const char *option_name(enum option option)
{
    return known[option].name;
}

void options_print_help(unsigned options)
{
    for (int option = 0; option < OPTION_COUNT; option++) {
        const struct option_help *help = &known[option];

        if (options >> option & 1)
            printf("  %s %-*s %s\n", help->name, 18 - (int)strlen(help->name),
                   help->value ? help->value : "", help->purpose);
    }
}

void problem_add(struct invocation *invocation, const char *format, ...)
{
    char line[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    if (invocation->problems.size > 0)
        write_u8(&invocation->problems, '\n');
    write_bytes(&invocation->problems, line, strlen(line));
}

void problems_tell(struct invocation *invocation, int status)
{
    char out_of_memory[] = "out of memory";

    if (!has_problems(invocation))
        return;
    write_u8(&invocation->problems, 0);

    char *text = invocation->problems.failed ? out_of_memory : (char *)invocation->problems.data;
    if (given(invocation, OPTION_JSON))
        print_json(json_pack("{so si}", "error", json_text(text), "exit_status", status));
    fflush(stdout);
    for (const char *line; (line = strsep(&text, "\n"));)
        fprintf(stderr, "fencectl: %s\n", line);
    writer_clear(&invocation->problems);
}
