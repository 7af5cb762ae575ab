#include "daemon/control/hook_unit.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/resource/unit.h"

static int open_property(sd_bus_message *message, const char *name, const char *type)
{
    int r = sd_bus_message_open_container(message, 'r', "sv");

    if (r >= 0)
        r = sd_bus_message_append(message, "s", name);
    return r < 0 ? r : sd_bus_message_open_container(message, 'v', type);
}

static int close_containers(sd_bus_message *message, unsigned depth)
{
    int r = 0;

    for (; r >= 0 && depth > 0; depth--)
        r = sd_bus_message_close_container(message);
    return r;
}

static int append_command(sd_bus_message *message, char **argv)
{
    int r = open_property(message, "ExecStartEx", "a(sasas)");

    if (r >= 0)
        r = sd_bus_message_open_container(message, 'a', "(sasas)");
    if (r >= 0)
        r = sd_bus_message_open_container(message, 'r', "sasas");
    if (r >= 0)
        r = sd_bus_message_append(message, "s", argv[0]);
    if (r >= 0)
        r = sd_bus_message_append_strv(message, argv);
    if (r >= 0)
        r = sd_bus_message_append(message, "as", 1, "no-env-expand");
    return r < 0 ? r : close_containers(message, 4);
}

static int append_input(sd_bus_message *message, const char *input)
{
    int r = sd_bus_message_append(message, "(sv)", "StandardInput", "s", "data");

    if (r >= 0)
        r = open_property(message, "StandardInputData", "ay");
    if (r >= 0)
        r = sd_bus_message_append_array(message, 'y', input, strlen(input));
    return r < 0 ? r : close_containers(message, 2);
}

/* It has no dependencies, so it also runs during a shutdown. It is forgotten even if it fails,
 * which frees its name for the next run. */
static int append_settings(sd_bus_message *message, const struct config_hook *hook)
{
    char description[NAME_SIZE + 32];
    /* To systemd, 0 is for ever. */
    uint64_t timeout_us = MAX(hook->timeout_ns / MICROSECOND_NS, 1);

    snprintf(description, sizeof(description), "Cluster hook %s", hook->name);
    return sd_bus_message_append(message, "(sv)(sv)(sv)(sv)(sv)(sv)", "Description", "s",
                                 description, "Type", "s", "oneshot", "DefaultDependencies", "b", 0,
                                 "CollectMode", "s", "inactive-or-failed", "TimeoutStartUSec", "t",
                                 timeout_us, "TimeoutStopUSec", "t",
                                 HOOK_KILL_GRACE_NS / MICROSECOND_NS);
}

int hook_unit_compose(sd_bus *bus, const struct config_hook *hook, const char *input,
                      sd_bus_message **message)
{
    char name[NAME_SIZE + sizeof(HOOK_UNIT_FORMAT)];
    int r = sd_bus_message_new_method_call(bus, message, SYSTEMD_NAME, SYSTEMD_PATH,
                                           SYSTEMD_MANAGER, "StartTransientUnit");

    snprintf(name, sizeof(name), HOOK_UNIT_FORMAT, hook->name);
    if (r >= 0)
        r = sd_bus_message_append(*message, "ss", name, "fail");
    if (r >= 0)
        r = sd_bus_message_open_container(*message, 'a', "(sv)");
    if (r >= 0)
        r = append_settings(*message, hook);
    if (r >= 0)
        r = append_input(*message, input);
    if (r >= 0)
        r = append_command(*message, hook->argv);
    if (r >= 0)
        r = sd_bus_message_close_container(*message);
    return r < 0 ? r : sd_bus_message_append(*message, "a(sa(sv))", 0);
}
