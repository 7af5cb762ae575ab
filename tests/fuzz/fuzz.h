#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "fence/protocol/member.h"

#define FUZZ_NODES 3

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                          \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                \
        }                                                                           \
    } while (0)

/* Flips the bits of a valid sample by the next bytes of the input, so that the fuzzer starts from
 * what parses. */
static inline void disturb(uint8_t *sample, size_t size, struct reader *input)
{
    for (size_t i = 0; i < size && input->left > 0; i++)
        sample[i] ^= read_u8(input);
}

/* Node 0, an idle member of three on one store, at 10 s. */
static inline struct member *fuzz_member(void)
{
    static struct member member;
    struct member_setup setup = {
        0, FUZZ_NODES, 1, {{1}}, 2 * SECOND_NS, SECOND_NS / 5, SECOND_NS / 10};
    struct life life = {
        .phase = PHASE_MEMBER,
        .incarnation = 1,
        .sequence = 100,
        .timing = {setup.timeout_ns, setup.timeout_ns, setup.margin_ns},
        .committed = {{256, 3}, {256, 3}, {{7}}},
        .admitted = {256, 3},
        .lease_until_ns = 11 * SECOND_NS,
    };

    member_init(&member, &setup, &life, false, 10 * SECOND_NS);
    return &member;
}

/* A step 10 ms later. Whatever came in, the member must sleep, and its lease must stay bounded. */
static inline void fuzz_step(struct member *member, const struct event *event)
{
    uint64_t now_ns = member->now_ns + 10 * MILLISECOND_NS;
    struct effects effects;

    member_step(member, event, now_ns, &effects);
    REQUIRE(effects.wake_ns > now_ns);
    REQUIRE(member->life.lease_until_ns <= now_ns + member->setup.timeout_ns);
}
