#pragma once

/* The simulator's only source of chance, so that a seed decides a whole run. */

#include <stdbool.h>
#include <stdint.h>

struct dice {
    uint64_t state;
};

/* SplitMix64: neighbouring seeds give unrelated streams. */
static inline uint64_t dice_roll(struct dice *dice)
{
    uint64_t bits = dice->state += UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline unsigned dice_below(struct dice *dice, unsigned limit)
{
    return (unsigned)((dice_roll(dice) >> 32) * limit >> 32);
}

/* Both ends included. */
static inline uint64_t dice_between(struct dice *dice, uint64_t low, uint64_t high)
{
    uint64_t span = high > low ? high - low + 1 : 1;

    return low + (span >> 32 ? dice_roll(dice) % span : dice_below(dice, (unsigned)span));
}

static inline bool dice_percent(struct dice *dice, unsigned percent)
{
    return percent && dice_below(dice, 100) < percent;
}

/* Up to `high`, and as likely in each of the halvings below it. */
static inline uint64_t dice_scale(struct dice *dice, uint64_t high, unsigned halvings)
{
    high >>= dice_below(dice, halvings);
    return dice_between(dice, high / 2, high);
}

#define DICE_PICK(dice, ...)                                               \
    ({                                                                     \
        const uint64_t choices[] = {__VA_ARGS__};                          \
        choices[dice_below((dice), sizeof(choices) / sizeof(choices[0]))]; \
    })
