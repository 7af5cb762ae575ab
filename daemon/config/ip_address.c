#include "daemon/config/ip_address.h"

#include <arpa/inet.h>
#include <string.h>

bool ip_address_parse(const char *text, struct address *address)
{
    char bare[INET6_ADDRSTRLEN] = "";
    size_t length = strlen(text);
    size_t brackets = text[0] == '[' && text[length - 1] == ']' ? 2 : 0;
    struct in6_addr six;

    if (length - brackets >= sizeof(bare))
        return false;
    memcpy(bare, text + brackets / 2, length - brackets);

    *address = (struct address){.family = AF_INET};
    if (inet_pton(AF_INET, bare, address->bytes) == 1)
        return true;
    if (inet_pton(AF_INET6, bare, &six) != 1)
        return false;
    if (IN6_IS_ADDR_V4MAPPED(&six)) {
        memcpy(address->bytes, six.s6_addr + 12, 4);
    } else {
        address->family = AF_INET6;
        memcpy(address->bytes, six.s6_addr, sizeof(six));
    }
    return true;
}

const char *ip_address_unusable_kind(const struct address *address)
{
    static const uint8_t zeros[sizeof(address->bytes)];
    const uint8_t *bytes = address->bytes;

    if (memcmp(bytes, zeros, sizeof(zeros)) == 0)
        return "the unspecified address";
    if (address->family == AF_INET ? bytes[0] >> 4 == 0xe : bytes[0] == 0xff)
        return "a multicast address";
    if (address->family == AF_INET && memcmp(bytes, "\xff\xff\xff\xff", 4) == 0)
        return "the broadcast address";
    return NULL;
}

bool ip_address_is_link_local(const struct address *address)
{
    const uint8_t *bytes = address->bytes;

    return address->family == AF_INET6 && bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

const struct config_node *ip_address_owner(const struct config *config,
                                           const struct address *address)
{
    for (unsigned i = 0; i < config->node_count; i++) {
        const struct address_list *list = &config->nodes[i].addresses;

        for (unsigned j = 0; j < list->count; j++)
            if (list->at[j].family == address->family &&
                memcmp(list->at[j].bytes, address->bytes, sizeof(address->bytes)) == 0)
                return &config->nodes[i];
    }
    return NULL;
}
