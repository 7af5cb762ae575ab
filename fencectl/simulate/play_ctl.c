/* `ctl`: those commands of fencectl that go to a daemon. */
#include <errno.h>
#include <stdarg.h>

#include "base/file.h"
#include "fencectl/simulate/play.h"

#define POLL_NS (10 * MILLISECOND_NS)

enum {
    STATUS_USAGE = 2,
    STATUS_NO_QUORUM,
};

struct command_line {
    const char *verb, *operand;
    bool already_off, abandon, no_wait;
};

static void finish(struct play *play, int status, const char *output)
{
    free(play->last_output);
    play->last_output = must_have(strdup(output));
    play->last_status = status;
}

PRINTF_LIKE(3, 4) static void refuse(struct play *play, int status, const char *format, ...)
{
    struct error why;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(why.message, sizeof(why.message), format, arguments);
    va_end(arguments);
    timeline_say(play->world, NULL, "  fencectl: %s", why.message);
    finish(play, status, why.message);
}

static bool read_command_line(struct play *play, char **words, struct command_line *line)
{
    for (; words && *words; words++) {
        if (strcmp(*words, "--already-off") == 0) {
            line->already_off = true;
        } else if (strcmp(*words, "--abandon") == 0) {
            line->abandon = true;
        } else if (strcmp(*words, "--no-wait") == 0) {
            line->no_wait = true;
        } else if (**words != '-' && !line->operand) {
            *(line->verb ? &line->operand : &line->verb) = *words;
        } else if (strcmp(*words, "--json") != 0) {
            refuse(play, STATUS_USAGE, "the simulator does not take '%s'", *words);
            return false;
        }
    }
    return true;
}

/* The nodes may only just have booted. */
static struct machine *find_member(struct play *play, const struct machine *avoided)
{
    struct world *world = play->world;
    uint64_t deadline_ns = world->now_ns + 3 * world->config->timeout_ns + 5 * SECOND_NS;
    struct machine *machine = play_observer(world, avoided);

    while (!(machine && member_leased(machine->daemon->view, machine_clock_ns(machine))) &&
           world->now_ns < deadline_ns && !world->failed) {
        world_run_for(world, POLL_NS);
        machine = play_observer(world, avoided);
    }
    if (!machine)
        refuse(play, STATUS_NO_QUORUM, "no daemon answers");
    return machine;
}

static void ask(struct play *play, struct request *request, const struct machine *avoided,
                bool no_wait)
{
    struct world *world = play->world;
    struct machine *machine = find_member(play, avoided);

    if (!machine)
        return;

    struct errand *errand = errand_begin(machine, request);
    uint64_t deadline_ns = world->now_ns + COMMAND_PATIENCE_NS;

    if (no_wait && errand->open) {
        finish(play, 0, "");
        return;
    }
    while (errand->open && world->now_ns < deadline_ns && !world->failed)
        world_run_for(world, POLL_NS);
    if (errand->open)
        errand_withdraw(errand);
    finish(play, errand->status, errand->reply.message);
}

static void fence(struct play *play, const struct command_line *line)
{
    if (config_find_node(play->world->config, line->operand) < 0 &&
        scenario_find_alias(play->scenario, line->operand) < 0) {
        refuse(play, STATUS_USAGE, "there is no node %s", line->operand);
        return;
    }

    /* A node that is being fenced would not live to give the answer. */
    const struct machine *victim = play_machine(play, line->operand);
    struct request request = {.kind = line->already_off ? REQUEST_ALREADY_OFF : REQUEST_FENCE,
                              .node = victim->node};

    ask(play, &request, victim, line->no_wait);
}

static void apply(struct play *play, const struct command_line *line)
{
    CLEANUP(request_clear)
    struct request request = {.kind = REQUEST_APPLY, .abandon = line->abandon};
    CLEANUP(freep) char *beside = NULL;
    const char *scenario = play->scenario->file_name;
    const char *slash = line->operand[0] == '/' ? NULL : strrchr(scenario, '/');

    must_succeed(asprintf(&beside, "%.*s%s", slash ? (int)(slash + 1 - scenario) : 0, scenario,
                          line->operand) < 0
                     ? -ENOMEM
                     : 0);

    int r = file_read(beside, CONFIG_MAX_SIZE, &request.text, &request.size);
    if (r == -ENOENT)
        r = file_read(line->operand, CONFIG_MAX_SIZE, &request.text, &request.size);
    if (r < 0) {
        refuse(play, STATUS_USAGE, "%s: %s", line->operand, strerror(-r));
        return;
    }
    snprintf(request.file_name, sizeof(request.file_name), "%s", line->operand);
    ask(play, &request, NULL, line->no_wait);
}

static void look(struct play *play, bool at_status)
{
    CLEANUP(stored_config_clear) struct stored_config stored = {0};
    const struct machine *machine = find_member(play, NULL);

    if (!machine)
        return;
    if (at_status) {
        json_t *status = play_status(machine);

        stored.text = must_have(json_dumps(status, JSON_REAL_PRECISION(12)));
        json_decref(status);
    } else if (stored_config_get(&machine->daemon->core->replica.applied.table, &stored) < 0) {
        refuse(play, STATUS_NO_QUORUM, "%s has not read the cluster file", machine->name);
        return;
    }
    TELL(machine, "%s", stored.text);
    finish(play,
           at_status && !member_leased(machine->daemon->view, machine_clock_ns(machine))
               ? STATUS_NO_QUORUM
               : 0,
           stored.text);
}

void do_ctl(struct play *play, const struct argument *arguments)
{
    struct command_line line = {0};

    if (read_command_line(play, arguments->words, &line)) {
        const char *verb = line.verb ? line.verb : "";

        if (strcmp(verb, "fence") == 0 && line.operand)
            fence(play, &line);
        else if (strcmp(verb, "apply") == 0 && line.operand)
            apply(play, &line);
        else if ((strcmp(verb, "status") == 0 || strcmp(verb, "config") == 0) && !line.operand)
            look(play, verb[0] == 's');
        else
            refuse(play, STATUS_USAGE,
                   "the simulator takes `status`, `config`, `apply FILE` and `fence NODE`");
    }
    if (play->last_status != 0)
        timeline_say(play->world, NULL, "  exit status %d", play->last_status);
}
