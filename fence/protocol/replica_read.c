/* Reading the ledger from the banks of the node that wrote it.
 *
 * A bank may be rewritten while it is read, so nothing is believed because of where it was found:
 * an entry counts if it is authentic, committed, and a snapshot or the child of what we have. */
#include <errno.h>

#include "fence/protocol/replica_parts.h"

/* A ballot's versions form one line, so all up to a committed one are committed. */
static bool is_committed(const struct replica *replica, struct stamp stamp)
{
    return stamp.ballot == replica->committed.stamp.ballot &&
           stamp.version <= replica->committed.stamp.version;
}

static bool useful(const struct replica *replica, const struct holdings *holdings)
{
    struct stamp stamp = holdings->accepted.stamp;

    if (!holdings->ledger.size || holdings->ledger.size > replica->setup.sizes.ledger)
        return false;
    if (replica->wanted.version)
        return stamp.ballot == replica->wanted.ballot && stamp.version >= replica->wanted.version;
    return stamp.ballot == replica->committed.stamp.ballot &&
           stamp_before(replica->applied.head.stamp, stamp);
}

/* Where the entries that we have not applied begin, if we have been following this bank. */
static size_t resume_at(const struct replica *replica, const struct offer *read,
                        const struct offer *source)
{
    bool same_bank = read->head.stamp.ballot == source->head.stamp.ballot &&
                     read->ref.bank == source->ref.bank && read->ref.size < source->ref.size;

    return same_bank && !replica->wanted.version ? read->ref.size : 0;
}

void ledger_read_begin(struct replica *replica, const struct member *view, uint64_t now_ns)
{
    struct stamp goal = replica->wanted.version ? replica->wanted : replica->committed.stamp;
    unsigned node = ballot_node(goal.ballot);
    const struct holdings *best = NULL;
    unsigned chosen = 0;

    if (!stamp_before(replica->applied.head.stamp, goal) || node >= replica->setup.node_count ||
        !replica_overdue(replica, replica->asked_ns, now_ns))
        return;
    for (unsigned store = 0; store < replica->setup.store_count; store++) {
        const struct holdings *holdings = &view->peers[node].slots[store].holdings;

        if (useful(replica, holdings) &&
            (!best || stamp_before(best->accepted.stamp, holdings->accepted.stamp)) &&
            replica_lane_ready(replica, view, store, LANE_LEDGER_READ, now_ns)) {
            best = holdings;
            chosen = store;
        }
    }
    if (!best)
        return;

    struct offer source = {best->accepted, best->ledger};
    size_t offset = resume_at(replica, &replica->stores[chosen].read, &source);

    replica->asked_ns = now_ns;
    replica_overdue(replica, now_ns, now_ns);
    replica_begin(replica,
                  (struct transfer){LANE_LEDGER_READ, chosen, node, source.ref.bank, offset,
                                    source.ref.size - offset, NULL},
                  &source, now_ns);
}

static int take_entry(struct replica *replica, const struct entry *entry)
{
    CLEANUP(ledger_clear) struct ledger decoded = {.head = entry->head};
    bool child =
        entry->kind == ENTRY_CHANGE && stamp_equal(entry->parent, replica->applied.head.stamp);

    if (!stamp_before(replica->applied.head.stamp, entry->head.stamp))
        return 0;
    if (!child && entry->kind != ENTRY_SNAPSHOT)
        return -EBADMSG;

    int r = table_decode(&decoded.table, entry->table, entry->table_size);
    if (r < 0)
        return r;
    return child ? replica_apply(replica, &entry->head, &decoded.table)
                 : replica_restore(replica, &decoded);
}

static int take_committed(struct replica *replica, struct replica_store *store, const uint8_t *data)
{
    const struct replica_lane *lane = &store->lanes[LANE_LEDGER_READ];
    struct reader in = reader_over(data, lane->transfer.size);
    struct stamp before = replica->applied.head.stamp;
    struct entry entry;
    int r = 0;

    while (r == 0 && in.left > 0) {
        if (!entry_read(&in, &replica->setup.keys, &entry))
            r = -EBADMSG;
        else if (!is_committed(replica, entry.head.stamp))
            break;
        else if ((r = take_entry(replica, &entry)) == 0)
            store->read = (struct offer){
                entry.head, {lane->offer.ref.bank, lane->offer.ref.size - (uint32_t)in.left}};
    }
    if (r < 0 || !stamp_before(before, replica->applied.head.stamp)) {
        store->read = (struct offer){0};
        /* The bank may have been started again since, in which case its start will do. */
        if (r != -ENOMEM && lane->transfer.offset > 0)
            return 0;
        return r < 0 ? r : -EAGAIN;
    }
    return 0;
}

int ledger_read_done(struct replica *replica, struct replica_store *store, const uint8_t *data)
{
    const struct transfer *transfer = &store->lanes[LANE_LEDGER_READ].transfer;

    if (!replica->wanted.version)
        return take_committed(replica, store, data);
    if (transfer->offset > 0 || stamp_equal(replica->adopted.head.stamp, replica->wanted))
        return 0;
    ledger_clear(&replica->adopted);
    return bank_load(&replica->setup.keys, data, transfer->size, replica->wanted,
                     &replica->adopted);
}
