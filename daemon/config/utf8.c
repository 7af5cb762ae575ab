#include "daemon/config/utf8.h"

#include <stddef.h>
#include <stdint.h>

/* The length of the character at text, or 0 if it is malformed. */
static size_t character_length(const char *text)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;

    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);

    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }

    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

bool utf8_is_valid(const char *text)
{
    while (*text) {
        size_t length = character_length(text);

        if (length == 0)
            return false;
        text += length;
    }
    return true;
}

void utf8_repair(char *text)
{
    while (*text) {
        size_t length = character_length(text);

        if (length == 0)
            *text++ = '?';
        text += length;
    }
}
