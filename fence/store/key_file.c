#include "fence/store/key_file.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>

#include "base/file.h"

int key_file_read(const char *path, uint8_t secret[KEY_SIZE], struct error *error)
{
    CLEANUP(freep) char *text = NULL;
    size_t size = 0;
    size_t decoded = 0;
    int r = file_read(path, 1024, &text, &size);

    if (r < 0 && r != -EFBIG)
        return error_set(error, r, "cannot read the key %s: %s", path, strerror(-r));
    if (r == 0) {
        r = sodium_hex2bin(secret, KEY_SIZE, text, size, " \t\r\n", &decoded, NULL);
        sodium_memzero(text, size);
    }
    if (r < 0 || decoded != KEY_SIZE)
        return error_set(error, -EINVAL,
                         "%s is not a cluster key, which is 64 hexadecimal digits: copy "
                         "/etc/fenced/key from the first node",
                         path);
    return 0;
}

int key_file_write(const char *path, const uint8_t secret[KEY_SIZE], struct error *error)
{
    char text[2 * KEY_SIZE + 1];

    sodium_bin2hex(text, sizeof(text), secret, KEY_SIZE);
    text[sizeof(text) - 1] = '\n';

    int r = file_replace(path, text, sizeof(text), 0600);
    sodium_memzero(text, sizeof(text));
    return r < 0 ? error_set(error, r, "cannot write the key %s: %s", path, strerror(-r)) : 0;
}
