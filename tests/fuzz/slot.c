/* A store's header and slots: as found, and signed again so that the fields behind the MAC are
 * reached too. */
#include <xxhash.h>

#include "fence/store/format.h"
#include "tests/fuzz/fuzz.h"

#define SECTOR 512

static const uint8_t secret[KEY_SIZE] = {1};
static const struct store_header sample = {.cluster_name = "c",
                                           .name = "s",
                                           .store_count = 1,
                                           .slot_count = FUZZ_NODES,
                                           .sector_size = SECTOR,
                                           .sizes = {8192, 4096}};

static void try_header(struct reader *input, bool checksum_holds)
{
    uint8_t block[STORE_HEADER_SIZE];
    struct store_header header;
    struct error error = {0};

    header_encode(&sample, secret, block);
    disturb(block, SECTOR, input);
    if (checksum_holds) {
        struct writer out = writer_fixed(block + SECTOR - 8, 8);

        write_u64(&out, XXH3_64bits(block, SECTOR - 8));
    }
    if (header_decode(block, NULL, &header, &error) < 0) {
        REQUIRE(error.message[0] != '\0');
        return;
    }
    REQUIRE(format_front_size(&header, header.slot_count) <= format_bank_offset(&header, 0, 0, 0));
    if (header_decode(block, secret, &header, &error) == 0)
        REQUIRE(format_total_size(&header) == format_total_size(&sample));
}

static void try_slots(struct reader *input, bool signs)
{
    static uint8_t front[STORE_HEADER_SIZE + 2 * FUZZ_NODES * SECTOR];
    struct member *member = fuzz_member();
    struct slot storage[2 * FUZZ_NODES];
    struct sectors slots[FUZZ_NODES];
    struct keys keys;

    keys_derive(&keys, secret, &sample.cluster);
    for (unsigned i = 0; i < 2 * FUZZ_NODES; i++) {
        struct slot slot = bank_first_slot(i / 2, i % 2, BANK_UNIT);

        sector_encode(&sample, &keys, &slot, front + format_sector_offset(&sample, i / 2, i));
    }
    fuzz_step(member, &(struct event){.kind = EVENT_TIMER});
    for (unsigned round = 0; round < 6 && input->left > 0; round++) {
        unsigned which = read_u8(input) % (2 * FUZZ_NODES);
        uint8_t *sector = front + format_sector_offset(&sample, which / 2, which);
        struct writer out = {sector, SECTOR - MAC_SIZE, SECTOR, .fixed = true};

        if (member->stores[0].writes)
            sector_encode(&sample, &keys, &member->stores[0].writing,
                          front +
                              format_sector_offset(&sample, 0, member->stores[0].writing.count));
        disturb(sector, signs ? 320 : SECTOR, input);
        if (signs)
            mac_append(&keys, &out, 0);
        front_decode(&sample, &keys, front, FUZZ_NODES, storage, slots);
        member->now_ns += member->setup.interval_ns;
        fuzz_step(member, &(struct event){.kind = EVENT_STORE, .store = {0, STORE_OK, slots}});
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size);
    unsigned mode = read_u8(&input);

    if (mode & 2)
        try_header(&input, mode & 1);
    else
        try_slots(&input, mode & 1);
    return 0;
}
