#include <arpa/inet.h>
#include <string.h>

#include "daemon/config/sections.h"

#define FIELD(name) offsetof(struct config_node, name)

static bool parse_address(const char *text, struct address *address)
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

static const char *spelling_hint(const char *text)
{
    const char *colon = strchr(text, ':');

    if (strchr(text, '/'))
        return "leave out the prefix length";
    if (strchr(text, '%'))
        return "a zone cannot be given, so use an address that is not link-local";
    if (strstr(text, "]:") || (colon && colon == strrchr(text, ':')))
        return "the port is set by 'port =' in [cluster]";
    if (!colon && text[strspn(text, "0123456789.;")])
        return "host names are not looked up";
    return "write it like 192.0.2.1 or 2001:db8::1";
}

/* NULL if beats can be sent to it. */
static const char *unusable_kind(const struct address *address)
{
    static const uint8_t zeros[sizeof(address->bytes)];
    const uint8_t *bytes = address->bytes;

    if (memcmp(bytes, zeros, sizeof(zeros)) == 0)
        return "the unspecified address";
    if (address->family == AF_INET ? bytes[0] >> 4 == 0xe : bytes[0] == 0xff)
        return "a multicast address";
    if (address->family == AF_INET && memcmp(bytes, "\xff\xff\xff\xff", 4) == 0)
        return "the broadcast address";
    if (address->family == AF_INET6 && bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80)
        return "link-local, which does not say what interface to use";
    return NULL;
}

static const struct config_node *find_owner(const struct config *config,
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

static int read_address(struct parser *parser, const struct key *key, char *value, void *field)
{
    struct address_list *list = field;
    struct address address;

    if (!parse_address(value, &address))
        return parser_refuse(parser, "%s: '%.80s' is not an IP address; %s", key->name, value,
                             spelling_hint(value));

    const char *kind = unusable_kind(&address);
    if (kind)
        return parser_refuse(parser, "%s: %s is %s; give an address of the node itself", key->name,
                             value, kind);

    const struct config_node *owner = find_owner(parser_config(parser), &address);
    if (owner)
        return parser_refuse(parser, "%s is already an address of node %s (line %u)", value,
                             owner->name, owner->line);
    if (list->count == MAX_ADDRESSES)
        return parser_refuse(parser, "a node has at most %d addresses", MAX_ADDRESSES);
    list->at[list->count++] = address;
    return 0;
}

static const struct key keys[] = {
    {"address", read_address, FIELD(addresses), .form = KEY_LIST},
    {"cpus", value_count, FIELD(cpus), .min = 1, .max = MAX_CPUS},
    {"memory", value_size, .offset = FIELD(memory_bytes)},
    {.name = "labels"},
    {.name = "min_free_memory"},
    {.name = "min_free_swap"},
};

static int open_node(struct parser *parser, const char *name, void **object)
{
    struct config *config = parser_config(parser);
    int first = config_find_node(config, name);

    if (first >= 0)
        return parser_refuse_repeat(parser, name, config->nodes[first].line);
    if (config->node_count == MAX_NODES)
        return parser_refuse(parser, "a cluster has at most %d nodes", MAX_NODES);

    struct config_node *nodes = reallocarray(config->nodes, config->node_count + 1, sizeof(*nodes));
    if (!nodes)
        return parser_out_of_memory(parser);
    config->nodes = nodes;

    struct config_node *node = &nodes[config->node_count++];
    *node = (struct config_node){.line = parser->line};
    memcpy(node->name, name, strlen(name) + 1);
    *object = node;
    return 0;
}

const struct section node_section = {
    .type = "node",
    .named = true,
    .keys = keys,
    .key_count = ARRAY_SIZE(keys),
    .open = open_node,
};

int nodes_finish(struct parser *parser)
{
    if (parser_config(parser)->node_count == 0)
        return parser_refuse(parser, "the file has no [node NAME] section");
    return 0;
}
