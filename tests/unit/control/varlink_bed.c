#include "tests/unit/control/varlink_bed.h"

#include <stdio.h>
#include <sys/stat.h>

struct bed bed;

static void echo(struct varlink_call *call, json_t *parameters, void *context)
{
    (void)context;
    varlink_reply(call, json_incref(parameters));
}

static void change(struct varlink_call *call, json_t *parameters, void *context)
{
    (void)parameters;
    ((struct bed *)context)->changes++;
    varlink_reply(call, json_pack("{si}", "uid", (int)varlink_call_peer(call)->uid));
}

static void on_gone(struct varlink_call *call, void *context)
{
    (void)call;
    ((struct bed *)context)->gone++;
}

static void keep(struct varlink_call *call, json_t *parameters, void *context)
{
    (void)parameters;
    bed.kept = call;
    varlink_call_defer(call, on_gone, context);
}

static void count(struct varlink_call *call, json_t *parameters, void *context)
{
    (void)parameters;
    (void)context;
    varlink_reply_continues(call, json_pack("{si}", "n", 1));
    varlink_reply_continues(call, json_pack("{si}", "n", 2));
    varlink_reply(call, json_pack("{si}", "n", 3));
}

static void fail_call(struct varlink_call *call, json_t *parameters, void *context)
{
    (void)context;
    varlink_reply_error(call, "org.test.Failed", json_incref(parameters));
}

/* More than a socket's buffer holds. */
static void large(struct varlink_call *call, json_t *parameters, void *context)
{
    (void)parameters;
    (void)context;
    varlink_reply(call, json_pack("{so}", "text", json_sprintf("%2000000d", 0)));
}

static const struct varlink_method methods[] = {
    {"Echo", echo, false},      {"Change", change, true}, {"Keep", keep, false},
    {"Count", count, false},    {"Large", large, false},  {"Fail", fail_call, false},
    {"Unwritten", NULL, false},
};

void bed_restart(void)
{
    varlink_server_free(bed.server);
    assert_int_equal(varlink_server_new(bed.loop, &bed.options, &bed.server, NULL), 0);
}

void bed_settle(void)
{
    for (unsigned turns = 0; sd_event_run(bed.loop, 0) > 0; turns++)
        assert_true(turns < 100000);
}

int set_up(void **state)
{
    (void)state;
    bed = (struct bed){
        .folder = "/tmp/fenced-varlink-XXXXXX",
        .address.sun_family = AF_UNIX,
        .options = {bed.address.sun_path, "org.test", "interface org.test\n", methods,
                    ARRAY_SIZE(methods), &bed, &bed.limits},
        .limits = varlink_default_limits,
    };
    assert_non_null(mkdtemp(bed.folder));
    assert_int_equal(chmod(bed.folder, 0755), 0);
    snprintf(bed.address.sun_path, sizeof(bed.address.sun_path), "%s/control", bed.folder);
    assert_true(sd_event_new(&bed.loop) >= 0);
    bed_restart();
    return 0;
}

int tear_down(void **state)
{
    (void)state;
    varlink_server_free(bed.server);
    sd_event_unref(bed.loop);
    unlink(bed.address.sun_path);
    return rmdir(bed.folder);
}
