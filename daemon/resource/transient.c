/* A command runs as a transient service. systemd forks it, so it inherits nothing from the daemon:
 * no priority, no OOM immunity, no capability bounds and no descriptors. */

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/resource/unit.h"

static char *format(const char *pattern, ...) PRINTF_LIKE(1, 2);

static char *format(const char *pattern, ...)
{
    char *text = NULL;
    va_list arguments;

    va_start(arguments, pattern);
    int r = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    return r < 0 ? NULL : text;
}

char *unit_name_for(const struct operation *operation)
{
    if (operation->resource->kind == RESOURCE_UNIT)
        return strdup(operation->resource->text);
    /* Every character of a service's name is valid in a unit's. */
    return format("fenced-%s-%u.service", operation->service, operation->index);
}

/* systemd expands $NAME in arguments as it runs them, and takes $$ for $. It leaves % alone in
 * what comes over D-Bus. */
static char *escape_dollars(const char *word)
{
    char *escaped = malloc(2 * strlen(word) + 1);
    char *out = escaped;

    if (!escaped)
        return NULL;
    for (; *word != '\0'; word++) {
        if (*word == '$')
            *out++ = '$';
        *out++ = *word;
    }
    *out = '\0';
    return escaped;
}

int transient_init(struct transient *transient, const struct operation *operation)
{
    char *const *argv = operation->resource->argv;
    size_t count = 0;

    while (argv[count])
        count++;
    *transient = (struct transient){
        .argv = calloc(count + 1, sizeof(char *)),
        .path = strdup(count > 0 ? argv[0] : ""),
        .description = format("Command of cluster service %s", operation->service),
        .environment = {format("FENCED_NODE=%s", operation->node),
                        format("FENCED_SERVICE=%s", operation->service),
                        format("FENCED_TOKEN=%" PRIu64, operation->token)},
        /* To systemd, 0 is for ever. */
        .start_timeout_us = MAX(operation->timeout_ns / MICROSECOND_NS, 1),
        .stop_timeout_us = MAX(operation->stop_timeout_ns / MICROSECOND_NS, 1),
    };
    if (!transient->argv || !transient->path || !transient->description ||
        !transient->environment[0] || !transient->environment[1] || !transient->environment[2])
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        transient->argv[i] = escape_dollars(argv[i]);
        if (!transient->argv[i])
            return -ENOMEM;
    }
    return 0;
}

void transient_clear(struct transient *transient)
{
    for (char **word = transient->argv; word && *word; word++)
        free(*word);
    for (size_t i = 0; i < ARRAY_SIZE(transient->environment); i++)
        free(transient->environment[i]);
    free(transient->argv);
    free(transient->path);
    free(transient->description);
    *transient = (struct transient){0};
}

static int append_command(const struct transient *transient, sd_bus_message *message)
{
    int r = sd_bus_message_open_container(message, 'r', "sv");

    if (r >= 0)
        r = sd_bus_message_append(message, "s", "ExecStart");
    if (r >= 0)
        r = sd_bus_message_open_container(message, 'v', "a(sasb)");
    if (r >= 0)
        r = sd_bus_message_open_container(message, 'a', "(sasb)");
    if (r >= 0)
        r = sd_bus_message_open_container(message, 'r', "sasb");
    if (r >= 0)
        r = sd_bus_message_append(message, "s", transient->path);
    if (r >= 0)
        r = sd_bus_message_append_strv(message, transient->argv);
    if (r >= 0)
        r = sd_bus_message_append(message, "b", 0);
    for (unsigned depth = 4; r >= 0 && depth > 0; depth--)
        r = sd_bus_message_close_container(message);
    return r;
}

/* At shutdown the unit's stop waits for fenced's, so the daemon is told to leave before it sees a
 * command die, and stops them in its own order. If there is no daemon, systemd stops the unit,
 * still before the network and the file systems. It requires no other unit, and has no order
 * relative to fenced.service itself, whose restart would then queue behind a slow stop. */
static int append_ordering(sd_bus_message *message)
{
    return sd_bus_message_append(
        message, "(sv)(sv)(sv)(sv)", "DefaultDependencies", "b", 0, "Conflicts", "as", 1,
        "shutdown.target", "Before", "as", 2, "shutdown.target", "fenced-shutdown.service", "After",
        "as", 4, "basic.target", "network.target", "local-fs.target", "remote-fs.target");
}

int transient_append(const struct transient *transient, const char *name, sd_bus_message *message)
{
    int r = sd_bus_message_append(message, "ss", name, "replace");

    if (r >= 0)
        r = sd_bus_message_open_container(message, 'a', "(sv)");
    if (r >= 0)
        r = sd_bus_message_append(message, "(sv)(sv)", "Description", "s", transient->description,
                                  "Type", "s", "exec");
    if (r >= 0)
        r = sd_bus_message_append(message, "(sv)(sv)", "TimeoutStartUSec", "t",
                                  transient->start_timeout_us, "TimeoutStopUSec", "t",
                                  transient->stop_timeout_us);
    if (r >= 0)
        r = sd_bus_message_append(message, "(sv)", "Environment", "as", 3,
                                  transient->environment[0], transient->environment[1],
                                  transient->environment[2]);
    if (r >= 0)
        r = append_ordering(message);
    if (r >= 0)
        r = append_command(transient, message);
    if (r >= 0)
        r = sd_bus_message_close_container(message);
    return r < 0 ? r : sd_bus_message_append(message, "a(sa(sv))", 0);
}
