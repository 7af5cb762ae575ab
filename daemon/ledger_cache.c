#include "daemon/ledger_cache.h"

#include <errno.h>

#include "base/file.h"

#define LARGEST_CACHE ((size_t)512 << 20)

int ledger_cache_save(const char *path, const struct store_header *header,
                      const uint8_t secret[KEY_SIZE], const struct ledger *ledger)
{
    CLEANUP(writer_clear) struct writer out = {0};
    uint8_t *block = write_zeros(&out, STORE_HEADER_SIZE);
    struct keys keys;

    if (!block)
        return -ENOMEM;
    header_encode(header, secret, block);
    keys_derive(&keys, secret, &header->cluster);
    entry_write(&out, &keys, &(struct entry){.kind = ENTRY_SNAPSHOT, .head = ledger->head},
                &ledger->table);
    return out.failed ? -ENOMEM : file_replace(path, out.data, out.size, 0600);
}

int ledger_cache_load(const char *path, const uint8_t secret[KEY_SIZE], struct store_header *header,
                      struct ledger *ledger)
{
    CLEANUP(freep) char *data = NULL;
    struct entry entry;
    struct keys keys;
    size_t size;
    int r = file_read(path, LARGEST_CACHE, &data, &size);

    if (r < 0)
        return r;

    struct reader in = reader_over(data, size);
    const uint8_t *block = read_span(&in, STORE_HEADER_SIZE);

    r = block ? header_decode(block, secret, header, NULL) : -EBADMSG;
    if (r < 0)
        return r;
    keys_derive(&keys, secret, &header->cluster);
    if (!entry_read(&in, &keys, &entry) || entry.kind != ENTRY_SNAPSHOT)
        return -EBADMSG;
    ledger->head = entry.head;
    return table_decode(&ledger->table, entry.table, entry.table_size);
}
