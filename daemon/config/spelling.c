#include "daemon/config/spelling.h"

#include <stdbool.h>
#include <string.h>

#include "base/util.h"

#define LONGEST_WORD 64
#define SHORTEST_PREFIX 3

static int fold(char letter)
{
    if (letter == '-' || letter == ' ')
        return '_';
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* Insertions, deletions, replacements, and swaps of neighbours. */
static size_t count_edits(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST_WORD + 1] = {0};

    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = above[j - 1] + (fold(a[i - 1]) != fold(b[j - 1]));
            size_t shifted = MIN(above[j], row[j - 1]) + 1;

            row[j] = MIN(replaced, shifted);
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
                fold(a[i - 2]) == fold(b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void spelling_offer(struct spelling *spelling, const char *candidate)
{
    size_t typed_length = strnlen(spelling->typed, LONGEST_WORD + 1);
    size_t length = strnlen(candidate, LONGEST_WORD + 1);

    if (typed_length > LONGEST_WORD || length > LONGEST_WORD)
        return;

    size_t shorter = MIN(typed_length, length);
    size_t distance = count_edits(spelling->typed, typed_length, candidate, length);
    bool is_typo = distance < shorter && distance <= (MAX(typed_length, length) + 1) / 3;
    bool is_prefix =
        shorter >= SHORTEST_PREFIX && strncasecmp(spelling->typed, candidate, shorter) == 0;

    if ((is_typo || is_prefix) && (!spelling->nearest || distance < spelling->distance)) {
        spelling->nearest = candidate;
        spelling->distance = distance;
    }
}

const char *spelling_nearest(const char *typed, const char *const *candidates, size_t count)
{
    struct spelling spelling = {.typed = typed};

    for (size_t i = 0; i < count; i++)
        spelling_offer(&spelling, candidates[i]);
    return spelling.nearest;
}
