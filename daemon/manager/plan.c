#include "base/clock.h"
#include "daemon/manager/pass.h"

static int plan_service(struct pass *pass, const struct config_service *config,
                        const struct record *stored)
{
    struct service service = {.config = config, .key = service_key(config->name)};
    struct service_record *record = &service.record;

    if (!record_load(stored, pass->input->config, config, record))
        return 0;
    if (!stored)
        record_enter(record, record->state, pass->input->version);

    int counted_on = placement_counted_on(pass, config, record);

    /* As far as it can go without news, so that a recovery takes one commit. */
    for (unsigned steps = 0; steps < MAX_STEPS && service_advance(pass, &service); steps++)
        continue;
    placement_recount(pass, counted_on, placement_counted_on(pass, config, record));
    return record_store(&pass->output->change, config->name, record, stored);
}

int manager_plan(const struct manager_input *input, struct manager_output *output)
{
    const struct config *config = input->config;
    struct service_cursor cursor = service_cursor(input->ledger);
    struct pass pass;

    *output = (struct manager_output){.wake_ns = NEVER};
    pass.input = input;
    pass.output = output;
    pass.usage_known = false;
    for (unsigned i = 0; i < config->node_count; i++) {
        pass.nodes[i].reported = report_get_agent(input->nodes[i].report, &pass.nodes[i].agent);
        pass.nodes[i].usage = 0;
    }

    for (size_t i = 0; i < config->service_count; i++) {
        const struct config_service *service = &config->services[i];
        int r = plan_service(&pass, service, service_cursor_seek(&cursor, service->name));

        if (r < 0) {
            table_clear(&output->change);
            return r;
        }
    }
    return 0;
}
