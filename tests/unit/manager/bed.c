#include "tests/unit/manager/bed.h"

#include <stdio.h>

#include "daemon/manager/record.h"

static void trace(struct bed *bed, const char *format, ...) PRINTF_LIKE(2, 3);

static void trace(struct bed *bed, const char *format, ...)
{
    size_t used = strlen(bed->trace);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(bed->trace + used, sizeof(bed->trace) - used, format, arguments);
    va_end(arguments);
}

static void trace_notice(void *context, const struct notice *notice)
{
    if (notice->priority < LOG_DEBUG && strcmp(notice->id, "service-target") != 0)
        trace(context, "%s\n", notice->message);
}

static struct config *parse(const char *text)
{
    char file[4096];
    struct config *config = NULL;
    struct error error;
    int size = snprintf(file, sizeof(file),
                        "[store s]\npath = auto\n[node alpha]\n[node beta]\n[node gamma]\n"
                        "[cluster]\nname = test\n%s",
                        text);

    if (config_parse("test.conf", file, (size_t)size, &config, &error) < 0)
        fail_msg("%s", error.message);
    return config;
}

static void copy_table(struct table *to, const struct table *from)
{
    table_clear(to);
    assert_int_equal(table_apply(to, from), 0);
}

static void set_config(struct bed *bed, const char *text)
{
    config_free(bed->config);
    snprintf(bed->text, sizeof(bed->text), "%s", text);
    bed->input.config = bed->config = parse(text);
    bed->input.config_generation++;
}

struct bed *bed_new(const char *text)
{
    struct bed *bed = calloc(1, sizeof(*bed));

    assert_non_null(bed);
    bed->input = (struct manager_input){
        .ledger = &bed->ledger, .version = 1, .nodes = bed->roster, .cold_start_ns = NEVER};
    set_config(bed, text);
    return bed;
}

struct bed *bed_running(const char *text)
{
    struct bed *bed = bed_new(text);

    for (unsigned i = 0; i < BED_NODES; i++)
        bed_boot(bed, i);
    bed_settle(bed);
    bed->trace[0] = '\0';
    return bed;
}

void bed_freep(struct bed **bed)
{
    for (unsigned i = 0; i < BED_NODES; i++) {
        struct bed_node *node = &(*bed)->nodes[i];

        agent_free(node->agent);
        config_free(node->config);
        table_clear(&node->ledger);
        table_clear(&node->report);
        table_clear(&node->published);
    }
    config_free((*bed)->config);
    table_clear(&(*bed)->ledger);
    free(*bed);
}

struct bed_unit *bed_unit(struct bed *bed, unsigned node, char unit)
{
    return &bed->nodes[node].units[unit - 'a'];
}

static struct bed_operation operation_on(const struct bed_node *node,
                                         const struct operation *operation, char unit)
{
    struct bed_operation made = {operation->id, operation->kind, unit, 0, 0};
    struct service_record record;

    if (made.kind != OPERATION_MIGRATE_TO && made.kind != OPERATION_MIGRATE_FROM)
        return made;
    if (unit != BED_MACHINE)
        made.kind = made.kind == OPERATION_MIGRATE_TO ? OPERATION_STOP : OPERATION_START;
    assert_true(record_decode(table_get(&node->ledger, service_key(operation->service).text),
                              BED_NODES, &record));
    made.destination = (unsigned)config_find_node(node->config, operation->destination);
    made.incarnation = record.peer_incarnation;
    return made;
}

static void begin_operation(void *context, const struct operation *operation)
{
    static const char *const verbs[OPERATION_KIND_COUNT] = {
        [OPERATION_START] = "starts",
        [OPERATION_STOP] = "stops",
        [OPERATION_MIGRATE_TO] = "sends",
        [OPERATION_MIGRATE_FROM] = "receives",
    };
    struct bed_node *node = context;
    char name = operation->resource->text[0];
    struct bed_unit *unit = &node->units[name - 'a'];

    assert_true(node->operation_count < BED_OPERATIONS);

    struct bed_operation made = operation_on(node, operation, name);

    node->operations[node->operation_count++] = made;
    snprintf(unit->service, sizeof(unit->service), "%s", operation->service);
    unit->index = operation->index;
    if (made.kind == OPERATION_START) {
        assert_true((node->input.protected && node->output.wants_arming) ||
                    config_find_service(node->config, operation->service)->needs_no_proof);
        assert_int_not_equal(node->input.incarnation, 0);
        unit->running = true;
    }
    if (operation->kind != OPERATION_PROBE)
        trace(node->bed, "  %s %s %c\n", operation->node, verbs[made.kind], name);
}

void bed_restart_daemon(struct bed *bed, unsigned index)
{
    struct bed_node *node = &bed->nodes[index];

    agent_free(node->agent);
    node->bed = bed;
    node->agent =
        agent_new((struct resource_driver){begin_operation, node, NULL}, (struct notice_sink){0});
    assert_non_null(node->agent);
    node->input.leaving = false;
    node->output = (struct agent_output){0};
    table_clear(&node->report);
    for (unsigned i = 0; i < node->operation_count; i++)
        node->operations[i].id = 0;
}

void bed_crash(struct bed *bed, unsigned index)
{
    struct bed_node *node = &bed->nodes[index];

    agent_free(TAKE_PTR(node->agent));
    node->operation_count = 0;
    for (unsigned i = 0; i < BED_UNITS; i++)
        node->units[i].running = false;
}

void bed_boot(struct bed *bed, unsigned index)
{
    struct bed_node *node = &bed->nodes[index];

    bed->roster[index] = (struct manager_node){
        .presence = PRESENCE_MEMBER,
        .incarnation = bed->roster[index].incarnation + 1,
        .has_watchdog = true,
        .accounted_for = true,
    };
    table_clear(&node->published);
    bed_restart_daemon(bed, index);
    node->input.self = index;
    node->input.incarnation = bed->roster[index].incarnation;
    node->input.protected = false;
    node->input.leased = true;
    bed_deliver_ledger(bed, index);
}

void bed_set_unit(struct bed *bed, unsigned node, char name, bool running)
{
    struct bed_unit *unit = bed_unit(bed, node, name);

    unit->running = running;
    if (bed->nodes[node].agent)
        agent_resource_changed(bed->nodes[node].agent, unit->service, unit->index);
}

static void commit(struct bed *bed, struct table *change)
{
    manager_narrate(bed->config, &bed->ledger, change, &(struct notice_sink){trace_notice, bed});
    assert_int_equal(table_apply(&bed->ledger, change), 0);
    table_clear(change);
    bed->input.version++;
    bed->commits++;
}

int bed_apply(struct bed *bed, const char *text, bool abandon)
{
    CLEANUP(config_freep) struct config *next = parse(text);
    struct table change = {0};
    int r = manager_apply(&bed->input, next, abandon, &change, &bed->error);

    if (r < 0) {
        assert_int_equal(change.count, 0);
        return r;
    }
    commit(bed, &change);
    set_config(bed, text);
    return 0;
}

int bed_order(struct bed *bed, enum order_kind kind, const char *service, const char *node)
{
    struct order order = {.kind = kind};
    struct table change = {0};

    snprintf(order.service, sizeof(order.service), "%s", service ?: "");
    snprintf(order.node, sizeof(order.node), "%s", node ?: "");

    int r = manager_order(&bed->input, &order, &change, &bed->error);

    if (r == 0)
        commit(bed, &change);
    assert_int_equal(change.count, 0);
    return r;
}

bool bed_plan(struct bed *bed)
{
    struct manager_output output;

    assert_int_equal(manager_plan(&bed->input, &output), 0);
    bed->wake_ns = output.wake_ns;
    assert_true(output.wake_ns > bed->input.now_ns);
    if (output.change.count == 0)
        return false;
    for (size_t i = 0; i < output.change.count; i++) {
        const struct record *next = output.change.records[i];
        const struct record *old = table_get(&bed->ledger, next->key);

        assert_false(old && old->size == next->size && !memcmp(old->value, next->value, old->size));
    }
    commit(bed, &output.change);
    return true;
}

bool bed_deliver_ledger(struct bed *bed, unsigned index)
{
    struct bed_node *node = &bed->nodes[index];
    bool same_config = node->input.config_generation == bed->input.config_generation;

    if (same_config && table_equal(&node->ledger, &bed->ledger))
        return false;
    if (!same_config) {
        config_free(node->config);
        node->input.config = node->config = parse(bed->text);
        node->input.config_generation = bed->input.config_generation;
    }
    copy_table(&node->ledger, &bed->ledger);
    node->input.ledger = &node->ledger;
    node->input.ledger_version++;
    return true;
}

bool bed_publish_report(struct bed *bed, unsigned index)
{
    struct bed_node *node = &bed->nodes[index];

    if (!node->agent || (bed->roster[index].report && table_equal(&node->published, &node->report)))
        return false;
    copy_table(&node->published, &node->report);
    bed->roster[index].report = &node->published;
    return true;
}

bool bed_step_agent(struct bed *bed, unsigned index)
{
    struct bed_node *node = &bed->nodes[index];
    bool was_protected = node->input.protected;
    unsigned operations = node->operation_count;

    if (!node->agent)
        return false;
    node->input.now_ns = bed->input.now_ns;
    assert_int_equal(agent_step(node->agent, &node->input, &node->report, &node->output), 0);
    node->input.protected =
        node->output.wants_arming && !node->unarmed && bed->roster[index].has_watchdog;
    return node->input.protected != was_protected || node->operation_count != operations ||
           node->output.wake_ns <= bed->input.now_ns;
}

static bool use_up(unsigned *count)
{
    return *count > 0 && (*count)--;
}

static enum outcome send_machine(struct bed *bed, struct bed_unit *unit,
                                 const struct bed_operation *operation)
{
    if (!unit->running || use_up(&unit->failing_sends) ||
        !bed->nodes[operation->destination].agent ||
        bed->roster[operation->destination].incarnation != operation->incarnation)
        return OUTCOME_FAILED;
    unit->running = false;
    bed_unit(bed, operation->destination, BED_MACHINE)->running = true;
    return use_up(&unit->late_failing_sends) ? OUTCOME_FAILED : OUTCOME_STOPPED;
}

bool bed_finish_operation(struct bed *bed, unsigned index, unsigned which)
{
    struct bed_node *node = &bed->nodes[index];

    if (which >= node->operation_count)
        return false;

    struct bed_operation operation = node->operations[which];
    struct bed_unit *unit = bed_unit(bed, index, operation.unit);
    enum outcome outcome = OUTCOME_FAILED;
    const char *detail = NULL;

    if (node->slow && operation.kind != OPERATION_PROBE)
        return false;
    node->operation_count--;
    memmove(&node->operations[which], &node->operations[which + 1],
            (node->operation_count - which) * sizeof(operation));

    if (operation.kind == OPERATION_PROBE && use_up(&unit->blind_probes)) {
        outcome = OUTCOME_UNKNOWN;
    } else if (operation.kind == OPERATION_MIGRATE_TO) {
        outcome = send_machine(bed, unit, &operation);
    } else if ((operation.kind == OPERATION_START || operation.kind == OPERATION_MIGRATE_FROM) &&
               use_up(&unit->failing_starts)) {
        detail = "exit 1";
    } else if (operation.kind == OPERATION_STOP && use_up(&unit->failing_stops)) {
        detail = "pid 7 remains";
    } else {
        unit->running &= operation.kind != OPERATION_STOP;
        outcome = unit->running ? OUTCOME_RUNNING : OUTCOME_STOPPED;
    }
    if (operation.id != 0)
        agent_operation_done(node->agent, operation.id, outcome, detail);
    else
        agent_resource_changed(node->agent, unit->service, unit->index);
    return true;
}

static bool settle_node(struct bed *bed, unsigned index)
{
    struct bed_node *node = &bed->nodes[index];
    bool busy = !node->deaf && bed_deliver_ledger(bed, index);

    for (bool again = true; again; busy |= again) {
        again = bed_step_agent(bed, index);
        for (unsigned i = node->operation_count; i-- > 0;)
            again |= bed_finish_operation(bed, index, i);
    }
    return (!node->mute && bed_publish_report(bed, index)) || busy;
}

void bed_settle(struct bed *bed)
{
    for (unsigned rounds = 0; rounds < 200; rounds++) {
        bool busy = bed_plan(bed);

        for (unsigned i = 0; i < BED_NODES; i++)
            busy |= settle_node(bed, i);
        if (!busy)
            return;
    }
    fail_msg("it never settles:\n%s", bed->trace);
}

void bed_wait(struct bed *bed, uint64_t duration_ns)
{
    uint64_t end_ns = bed->input.now_ns + duration_ns;

    for (;;) {
        bed_settle(bed);

        uint64_t wake_ns = bed->wake_ns;

        for (unsigned i = 0; i < BED_NODES; i++)
            if (bed->nodes[i].agent)
                wake_ns = MIN(wake_ns, bed->nodes[i].output.wake_ns);
        bed->input.now_ns = MIN(wake_ns, end_ns);
        if (wake_ns > end_ns)
            return;
    }
}

struct service_status bed_status(const struct bed *bed, const char *service)
{
    struct service_status status;

    manager_service_status(bed->config, &bed->ledger, config_find_service(bed->config, service),
                           &status);
    return status;
}
