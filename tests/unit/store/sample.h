#pragma once

/* Values in which no two fields are alike. format-1.store.zst holds them: never change them. */

#include "fence/store/format.h"

static const uint8_t sample_secret[KEY_SIZE] = "the key of the sample, no secret";
static const uint8_t other_secret[KEY_SIZE] = "the key of some other cluster...";

static inline struct store_header sample_header(unsigned sector_size)
{
    return (struct store_header){
        .cluster = {"sample cluster 1"},
        .id = {"sample store two"},
        .cluster_name = "prod",
        .name = "lun2",
        .index = 1,
        .store_count = 3,
        .slot_count = 4,
        .sector_size = sector_size,
        .sizes = {.ledger = 1568768, .report = 520192},
    };
}

static inline struct keys sample_keys(const uint8_t *secret)
{
    struct store_header header = sample_header(512);
    struct keys keys;

    keys_derive(&keys, secret, &header.cluster);
    return keys;
}

/* Static, so that their padding is zero and they can be compared as memory. */
static const struct slot sample_slot = {
    .count = 41,
    .beat =
        {
            .node = 2,
            .phase = PHASE_MEMBER,
            .role = ROLE_LEADER,
            .flags = BEAT_HAS_WATCHDOG | BEAT_NEEDS_VOUCHES,
            .reaches = 5,
            .links = {7, 6},
            .newest_format = 1,
            .boot = {"sample boot id.."},
            .incarnation = 11,
            .sequence = 12,
            .composed_ns = 13,
            .promised = 0x302,
            .committed = {{0x302, 8}, {0x201, 3}, {{5, 1ULL << 63}}},
            .timing = {5000000000, 6000000000, 500000000},
            .report_generation = 14,
            .round_ns = 15,
            .written = {16, 17, 18, 19, 20},
            .hears = {{3, 1ULL << 62}},
        },
    .holdings =
        {
            .accepted = {{0x302, 9}, {0x201, 4}, {{7, 1ULL << 61}}},
            .ledger = {.bank = 1, .size = 8192},
            .report_stamp = {21, 22},
            .report = {.bank = 0, .size = 4096},
        },
};

static inline bool same_bytes(const void *a, const void *b, size_t size)
{
    return memcmp(a, b, size) == 0;
}

static inline void flip_bit(uint8_t *data, size_t bit)
{
    data[bit / 8] ^= (uint8_t)(1 << bit % 8);
}

/* The bank that sample_slot names: a snapshot {a: 1, b: 2}, and a change to {b: 2, c: 3}. */
static inline void sample_bank(struct writer *bank)
{
    CLEANUP(table_clear) struct table snapshot = {0};
    CLEANUP(table_clear) struct table change = {0};
    struct keys keys = sample_keys(sample_secret);
    struct entry first = {.kind = ENTRY_SNAPSHOT, .node = 2, .head = sample_slot.beat.committed};
    struct entry second = {.kind = ENTRY_CHANGE,
                           .node = 2,
                           .head = sample_slot.holdings.accepted,
                           .parent = first.head.stamp};

    table_put(&snapshot, "a", "1", 1);
    table_put(&snapshot, "b", "2", 1);
    table_put_removal(&change, "a");
    table_put(&change, "c", "3", 1);
    entry_write(bank, &keys, &first, &snapshot);
    entry_write(bank, &keys, &second, &change);
}
