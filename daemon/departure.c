#include "daemon/departure.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/resource/unit.h"

/* Each way down starts shutdown.target, and those that come back also start one of these. */
static const char *const rebooting_units[] = {
    "reboot.target",          "kexec.target",          "soft-reboot.target",
    "systemd-reboot.service", "systemd-kexec.service", "systemd-soft-reboot.service",
};

static bool is_rebooting_unit(const char *unit)
{
    for (size_t i = 0; i < ARRAY_SIZE(rebooting_units); i++)
        if (strcmp(unit, rebooting_units[i]) == 0)
            return true;
    return false;
}

static int read_jobs(sd_bus_message *reply, enum departure *departure)
{
    const char *unit, *type;
    int r = sd_bus_message_enter_container(reply, 'a', "(usssoo)");

    while (r > 0 &&
           (r = sd_bus_message_read(reply, "(usssoo)", NULL, &unit, &type, NULL, NULL, NULL)) > 0) {
        if (strcmp(type, "start") != 0)
            continue;
        if (is_rebooting_unit(unit))
            *departure = DEPARTURE_REBOOT;
        else if (strcmp(unit, "shutdown.target") == 0 && *departure == DEPARTURE_STOP)
            *departure = DEPARTURE_POWEROFF;
    }
    return r;
}

static void hang_up(struct departure_query *query)
{
    query->bus = sd_bus_close_unref(query->bus);
    query->deadline = sd_event_source_disable_unref(query->deadline);
}

static int finish(struct departure_query *query, enum departure departure, int failure)
{
    hang_up(query);
    query->answered(query->context, failure < 0 ? DEPARTURE_STOP : departure, failure);
    return 0;
}

static int on_jobs(sd_bus_message *reply, void *context, sd_bus_error *error)
{
    enum departure departure = DEPARTURE_STOP;
    int r = sd_bus_message_is_method_error(reply, NULL) ? -sd_bus_message_get_errno(reply)
                                                        : read_jobs(reply, &departure);

    (void)error;
    return finish(context, departure, r);
}

static int on_deadline(sd_event_source *source, uint64_t at_us, void *context)
{
    (void)source, (void)at_us;
    return finish(context, DEPARTURE_STOP, -ETIMEDOUT);
}

void departure_ask(struct departure_query *query)
{
    hang_up(query);

    /* A call's own timeout starts only once systemd has accepted the connection. */
    int r = sd_event_add_time_relative(query->loop, &query->deadline, CLOCK_MONOTONIC,
                                       query->patience_ns / MICROSECOND_NS, 1, on_deadline, query);
    if (r >= 0)
        r = sd_bus_new(&query->bus);
    if (r >= 0)
        r = sd_bus_set_address(query->bus, query->address);
    if (r >= 0)
        r = sd_bus_start(query->bus);
    if (r >= 0)
        r = sd_bus_attach_event(query->bus, query->loop, SD_EVENT_PRIORITY_NORMAL);
    if (r >= 0)
        r = sd_bus_call_method_async(query->bus, NULL, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                     "ListJobs", on_jobs, query, NULL);
    if (r < 0)
        finish(query, DEPARTURE_STOP, r);
}
