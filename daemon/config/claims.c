/* Two services with one unit, address or mount point could have it on two nodes at once, or stop
 * each other's on one. Only the instances of a family may share, and then each has its own node. */
#include <arpa/inet.h>
#include <string.h>

#include "daemon/config/ip_address.h"
#include "daemon/config/resource_words.h"
#include "daemon/config/sections.h"

struct claim {
    enum resource_kind kind;
    const char *name; /* not terminated at length */
    size_t length;
    const char *service;
    unsigned line;
};

static struct claim claim_of(const struct config_service *service, size_t index)
{
    const struct config_resource *resource = &service->resources[index];
    struct claim claim = {resource->kind, resource->text, 0, service->name, resource->line};

    if (resource->kind == RESOURCE_ADDRESS)
        claim.name = resource->argv[0];
    if (resource->kind == RESOURCE_MOUNT)
        claim.name = resource->argv[1];
    claim.length = strcspn(claim.name, resource->kind == RESOURCE_ADDRESS ? "/" : "");
    return claim;
}

static int compare_objects(const struct claim *a, const struct claim *b)
{
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(a->name, b->name, a->length);
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left;
    const struct claim *b = right;
    int order = compare_objects(a, b);

    return order != 0 ? order : (a->line > b->line) - (a->line < b->line);
}

/* Whether the instances that start at `first` have the same resource at this index. */
static bool is_shared(const struct config_service *first, size_t index)
{
    if (!first->family || first->family->span.count < 2 ||
        first->resources[index].kind == RESOURCE_COMMAND)
        return false;

    struct claim a = claim_of(first, index);
    struct claim b = claim_of(first + 1, index);
    return compare_objects(&a, &b) == 0;
}

static int check_sharing(struct parser *parser, const struct service_draft *draft,
                         const struct config_resource *shared)
{
    const struct config_service *service = &draft->service;
    const char *key = NULL;
    unsigned line = 0;

    if (shared->kind == RESOURCE_ADDRESS)
        return parser_refuse_at(parser, shared->line,
                                "the instances of %s cannot all have the address %s; put %%i in "
                                "it for the instance's number",
                                service->name, shared->argv[0]);
    for (size_t i = 0; i < service->resource_count; i++)
        if (service->resources[i].standby) {
            key = "a standby resource";
            line = service->resources[i].line;
        }
    if (service->migratable) {
        key = "'migratable'";
        line = draft->lines.migratable;
    }
    if (draft->family.per_node > 1) {
        key = "'per_node' above 1";
        line = draft->lines.per_node;
    }
    if (!key)
        return 0;
    return parser_refuse_at(
        parser, line,
        "%s cannot have %s, as its instances share the %s on line %u; put %%i "
        "in that for the instance's number",
        service->name, key,
        shared->kind == RESOURCE_OCF ? "agent" : resource_kind_key(shared->kind), shared->line);
}

static int check_infrastructure(struct parser *parser, const struct config_resource *resource)
{
    const struct config *config = parser_config(parser);

    if (resource->kind == RESOURCE_ADDRESS) {
        char text[INET6_ADDRSTRLEN] = "";
        struct address address;

        memcpy(text, resource->argv[0], strcspn(resource->argv[0], "/"));

        const struct config_node *owner =
            ip_address_parse(text, &address) ? ip_address_owner(config, &address) : NULL;
        if (owner)
            return parser_refuse_at(parser, resource->line,
                                    "%s is an address of node %s (line %u), so it cannot float",
                                    text, owner->name, owner->line);
    }
    for (unsigned i = 0; resource->kind == RESOURCE_MOUNT && i < config->store_count; i++)
        if (strcmp(config->stores[i].path, resource->argv[0]) == 0)
            return parser_refuse_at(
                parser, resource->line, "%.200s is store %s (line %u), and holds no file system",
                resource->argv[0], config->stores[i].name, config->stores[i].line);
    return 0;
}

static int list_claims(struct parser *parser, const struct service_draft *draft,
                       struct writer *claims)
{
    const struct config *config = parser_config(parser);
    const struct config_service *first = &config->services[draft->family.span.first];
    int r = 0;

    for (size_t i = 0; r == 0 && i < first->resource_count; i++) {
        enum resource_kind kind = first->resources[i].kind;
        unsigned count = draft->family.span.count;

        if (is_shared(first, i)) {
            config->families[first->family - config->families].shares_resources = true;
            for (unsigned j = 0; j < count; j++)
                first[j].resources[i].shared = true;
            r = check_sharing(parser, draft, &first->resources[i]);
            count = 1;
        }
        if (kind == RESOURCE_COMMAND || kind == RESOURCE_OCF)
            continue;
        for (unsigned j = 0; r == 0 && j < count; j++) {
            struct claim claim = claim_of(&first[j], i);

            write_bytes(claims, &claim, sizeof(claim));
            r = check_infrastructure(parser, &first[j].resources[i]);
        }
    }
    return r == 0 && claims->failed ? parser_out_of_memory(parser) : r;
}

int claims_finish(struct parser *parser)
{
    CLEANUP(writer_clear) struct writer list = {0};
    size_t count;
    const struct service_draft *drafts = service_drafts(parser, &count);
    int r = 0;

    for (size_t i = 0; r == 0 && i < count; i++)
        r = list_claims(parser, &drafts[i], &list);
    if (r < 0 || !list.data)
        return r;

    struct claim *claims = (struct claim *)list.data;
    count = list.size / sizeof(*claims);
    qsort(claims, count, sizeof(*claims), compare_claims);
    for (size_t i = 1; i < count; i++) {
        const struct claim *claim = &claims[i];

        if (compare_objects(claim - 1, claim) == 0)
            return parser_refuse_at(
                parser, claim->line, "the %s %.*s already belongs to service %s (line %u)",
                claim->kind == RESOURCE_MOUNT ? "mount point" : resource_kind_key(claim->kind),
                (int)MIN(claim->length, 100), claim->name, claim[-1].service, claim[-1].line);
    }
    return 0;
}
