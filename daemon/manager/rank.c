/* The placement policies. Each gives every candidate a rank: lowest wins, then the node's name. */

#include <md5.h>
#include <string.h>

#include "daemon/manager/pass.h"

#define WORST_RANK UINT64_MAX

static unsigned place_in_list(const struct config_service *config, unsigned node)
{
    const struct config_group *group = placement_group(config);

    return group ? group->order[node] : node;
}

/* Nodes that only its own siblings fill count too, or each placement would shift the next. */
static bool is_in_rotation(const struct choice *choice, unsigned node)
{
    return choice->objections[node] == OBJECTION_NONE ||
           choice->objections[node] == OBJECTION_PER_NODE;
}

static uint64_t rank_shifted(const struct pass *pass, const struct config_service *config,
                             const struct choice *choice, unsigned node)
{
    unsigned count = 1;
    unsigned place = 0;

    for (unsigned other = 0; other < pass->input->config->node_count; other++) {
        if (other == node || !is_in_rotation(choice, other))
            continue;
        count++;
        place += place_in_list(config, other) < place_in_list(config, node);
    }
    return (place + count - config->instance % count) % count;
}

static uint64_t rank_by_digest(const char *service, const char *node)
{
    uint8_t digest[MD5_DIGEST_LENGTH];
    uint64_t rank = 0;
    MD5_CTX context;

    MD5Init(&context);
    MD5Update(&context, (const uint8_t *)service, strlen(service));
    MD5Update(&context, (const uint8_t *)node, strlen(node));
    MD5Final(digest, &context);
    for (size_t i = 0; i < sizeof(rank); i++)
        rank = rank << 8 | digest[i];
    return rank;
}

static unsigned score(const struct vitals *vitals)
{
    unsigned idleness = 100 * 100 / MAX(vitals->load_hundredths, 100U);

    return (idleness + 100U + vitals->free_memory_percent +
            2 * (100U + vitals->free_swap_percent)) /
           7;
}

static uint64_t rank(const struct pass *pass, const struct config_service *config,
                     const struct choice *choice, unsigned node)
{
    const struct vitals *vitals = &pass->nodes[node].agent.vitals;

    switch (config->placement) {
    case PLACEMENT_ORDER:
        return place_in_list(config, node);
    case PLACEMENT_SHIFT:
        return rank_shifted(pass, config, choice, node);
    case PLACEMENT_SPREAD:
        return rank_by_digest(config->name, pass->input->config->nodes[node].name);
    case PLACEMENT_SCORE:
        return vitals->known ? UINT32_MAX - score(vitals) : WORST_RANK;
    case PLACEMENT_LOAD:
        return vitals->known ? vitals->load_hundredths : WORST_RANK;
    default:
        return pass->nodes[node].usage.services;
    }
}

void rank_candidates(const struct pass *pass, const struct config_service *config,
                     struct choice *choice)
{
    const struct config_node *nodes = pass->input->config->nodes;
    uint64_t balance[MAX_NODES];
    bool balanced = config->placement == PLACEMENT_STATIC && rank_by_balance(pass, config, balance);
    uint64_t best_rank = 0;
    int best = NO_NODE;

    for (unsigned node = 0; node < pass->input->config->node_count; node++) {
        if (choice->objections[node] != OBJECTION_NONE)
            continue;

        uint64_t node_rank = balanced ? balance[node] : rank(pass, config, choice, node);

        if (best == NO_NODE || node_rank < best_rank ||
            (node_rank == best_rank && strcmp(nodes[node].name, nodes[best].name) < 0)) {
            best = (int)node;
            best_rank = node_rank;
        }
    }
    if (best == NO_NODE)
        return;
    choice->node = best;
    choice->basis = config->placement == PLACEMENT_STATIC && !balanced ? BASIS_RANK_WITHOUT_FIGURES
                                                                       : BASIS_RANK;
}
