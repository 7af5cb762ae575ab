#include "daemon/manager/report.h"

#include <string.h>

#define REPORT_FORMAT 1 /* appending a field does not raise it */
#define AGENT_KEY "agent/status"
#define FLAG_LEAVING 1U
#define FLAG_HELD 1U
#define FLAG_PROTECTED 2U

bool report_get_agent(const struct table *report, struct agent_report *agent)
{
    const struct record *stored = report ? table_get(report, AGENT_KEY) : NULL;

    *agent = (struct agent_report){0};
    if (!stored)
        return false;

    struct reader in = record_reader(stored);
    uint8_t format = read_u8(&in);
    uint8_t flags = read_u8(&in);
    uint64_t surveyed = read_u64(&in);

    if (in.failed || format != REPORT_FORMAT)
        return false;
    *agent = (struct agent_report){.leaving = flags & FLAG_LEAVING, .surveyed = surveyed};
    return true;
}

void report_get_service(const struct table *report, const struct service_key *key,
                        struct service_report *service)
{
    const struct record *stored = report ? table_get(report, key->text) : NULL;

    *service = (struct service_report){.result = RESULT_NONE};
    if (!stored)
        return;

    struct reader in = record_reader(stored);
    uint8_t format = read_u8(&in);

    service->result = read_u8(&in);
    uint8_t flags = read_u8(&in);
    service->held = flags & FLAG_HELD;
    service->protected = flags & FLAG_PROTECTED;
    service->request = read_u64(&in);
    read_string(&in, service->detail, sizeof(service->detail));
    if (in.failed || format != REPORT_FORMAT || service->result == RESULT_NONE ||
        service->result > RESULT_FOUND)
        *service = (struct service_report){.result = RESULT_FOUND};
}

static int put_if_different(struct table *report, const char *key, const struct writer *value)
{
    const struct record *stored = table_get(report, key);

    if (stored && stored->size == value->size &&
        memcmp(stored->value, value->data, value->size) == 0)
        return 0;
    return table_put_written(report, key, value);
}

int report_put_agent(struct table *report, const struct agent_report *agent)
{
    uint8_t buffer[16];
    struct writer out = writer_fixed(buffer, sizeof(buffer));

    write_u8(&out, REPORT_FORMAT);
    write_u8(&out, agent->leaving ? FLAG_LEAVING : 0);
    write_u64(&out, agent->surveyed);
    return put_if_different(report, AGENT_KEY, &out);
}

int report_put_service(struct table *report, const char *name, const struct service_report *service)
{
    struct service_key key = service_key(name);
    uint8_t buffer[16 + DETAIL_SIZE];
    struct writer out = writer_fixed(buffer, sizeof(buffer));

    if (service->result == RESULT_NONE) {
        table_remove(report, key.text);
        return 0;
    }
    write_u8(&out, REPORT_FORMAT);
    write_u8(&out, (uint8_t)service->result);
    write_u8(&out, (service->held ? FLAG_HELD : 0) | (service->protected ? FLAG_PROTECTED : 0));
    write_u64(&out, service->request);
    write_string(&out, service->detail);
    return put_if_different(report, key.text, &out);
}
