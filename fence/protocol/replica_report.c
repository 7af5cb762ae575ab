/* Reports: each node writes its own whole, and the leader reads them.
 *
 * Unlike the ledger, a report need not survive: a reader that finds one overwritten or torn just
 * reads the next. */
#include <errno.h>

#include "fence/protocol/replica_parts.h"

const struct table *replica_report_of(const struct replica *replica, unsigned node,
                                      uint64_t incarnation)
{
    const struct replica_report *report = &replica->reports[node];

    return incarnation && report->stamp.ballot == incarnation ? &report->table : NULL;
}

int replica_report(struct replica *replica, const struct member *view, const struct table *report,
                   uint64_t now_ns)
{
    struct replica_report *own = &replica->reports[replica->setup.self];

    if (own->stamp.ballot == view->life.incarnation && table_equal(&own->table, report))
        return 0;
    if (entry_size(report->encoded_size) > replica->setup.sizes.report)
        return -ENOSPC;
    /* The clock makes generations rise across daemon restarts, with nothing to save. */
    own->stamp = (struct stamp){view->life.incarnation, MAX(now_ns, own->stamp.version + 1)};
    replica->reports_changed++;
    table_clear(&own->table);
    return table_copy(&own->table, report);
}

int report_write_begin(struct replica *replica, const struct member *view, uint64_t now_ns)
{
    const struct replica_report *own = &replica->reports[replica->setup.self];
    struct entry entry = {.kind = ENTRY_REPORT, .node = replica->setup.self, .head = {own->stamp}};
    int r = 0;

    if (view->life.phase != PHASE_MEMBER || own->stamp.ballot != view->life.incarnation)
        return 0;
    for (unsigned i = 0; r == 0 && i < replica->setup.store_count; i++) {
        struct replica_store *store = &replica->stores[i];
        struct bank_ref last =
            store->report.ref.size ? store->report.ref : view->stores[i].holdings.report;

        if ((stamp_equal(store->report.head.stamp, own->stamp) && !store->report_lost) ||
            !replica_lane_ready(replica, view, i, LANE_REPORT_WRITE, now_ns))
            continue;
        store->report_lost = false;
        r = replica_write(replica, i, &entry, &own->table, (struct bank_ref){.bank = !last.bank},
                          now_ns);
    }
    return r;
}

static void read_report(struct replica *replica, const struct member *view, unsigned node,
                        uint64_t now_ns)
{
    struct replica_report *report = &replica->reports[node];
    struct offer source = {.head = {report->stamp}};
    unsigned chosen = 0;

    for (unsigned store = 0; store < replica->setup.store_count; store++) {
        const struct holdings *holdings = &view->peers[node].slots[store].holdings;

        if (stamp_before(source.head.stamp, holdings->report_stamp) &&
            holdings->report.size <= replica->setup.sizes.report &&
            replica_overdue(replica, report->asked_ns, now_ns) &&
            replica_lane_ready(replica, view, store, LANE_REPORT_READ, now_ns)) {
            source = (struct offer){{.stamp = holdings->report_stamp}, holdings->report};
            chosen = store;
        }
    }
    if (!source.ref.size)
        return;
    report->asked_ns = now_ns;
    replica_overdue(replica, now_ns, now_ns);
    replica_begin(replica,
                  (struct transfer){LANE_REPORT_READ, chosen, node, source.ref.bank, 0,
                                    source.ref.size, NULL},
                  &source, now_ns);
}

void report_read_begin(struct replica *replica, const struct member *view, uint64_t now_ns)
{
    /* From a moving start, so that one node's stream of reports cannot starve the others. */
    for (unsigned i = 0; i < replica->setup.node_count; i++) {
        unsigned node = (unsigned)((replica->report_reads + i) % replica->setup.node_count);

        if (node != replica->setup.self && nodeset_has(&replica->committed.roster, node))
            read_report(replica, view, node, now_ns);
    }
}

int report_read_done(struct replica *replica, const struct transfer *transfer, const uint8_t *data)
{
    struct replica_report *report = &replica->reports[transfer->node];
    struct reader in = reader_over(data, transfer->size);
    struct table table = {0};
    struct entry entry;

    if (!entry_read(&in, &replica->setup.keys, &entry) || entry.kind != ENTRY_REPORT ||
        entry.node != transfer->node)
        return -EBADMSG;
    if (!stamp_before(report->stamp, entry.head.stamp))
        return -EAGAIN;

    int r = table_decode(&table, entry.table, entry.table_size);
    if (r < 0)
        return r;
    table_clear(&report->table);
    report->table = table;
    report->stamp = entry.head.stamp;
    replica->reports_changed++;
    return 0;
}
