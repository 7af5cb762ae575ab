/* placement = static. Each member is an alternative: the cluster as it would be with the service
 * there. TOPSIS ranks them by how much nearer they are to the best of each criterion than to the
 * worst. Only one node's share differs between alternatives, so each costs a constant time. */

#include <math.h>

#include "daemon/manager/pass.h"

/* So that rounding does not break a tie. */
#define NEGLIGIBLE 1e-12
#define RANK_STEPS 1e9

enum criterion {
    RMS_CPU,
    MAX_CPU,
    RMS_MEMORY,
    MAX_MEMORY,
    CRITERIA,
};

static const double weights[CRITERIA] = {1, 2, 5, 10};

struct alternatives {
    unsigned count;
    unsigned nodes[MAX_NODES];
    double values[CRITERIA][MAX_NODES];
};

/* From each node's share as it is, and as it would be with the service. */
static void measure(unsigned count, const double *share, const double *loaded, double *rms,
                    double *maximum)
{
    double squares = 0;
    double highest = 0;

    for (unsigned i = 0; i < count; i++) {
        squares += share[i] * share[i];
        highest = MAX(highest, share[i]);
    }
    for (unsigned i = 0; i < count; i++) {
        rms[i] = 1 + sqrt((squares - share[i] * share[i] + loaded[i] * loaded[i]) / count);
        maximum[i] = 1 + MAX(highest, loaded[i]);
    }
}

static bool list_alternatives(const struct pass *pass, const struct config_service *config,
                              struct alternatives *all)
{
    double cpu[MAX_NODES], loaded_cpu[MAX_NODES], memory[MAX_NODES], loaded_memory[MAX_NODES];
    unsigned count = 0;

    for (unsigned index = 0; index < pass->input->config->node_count; index++) {
        const struct pass_node *node = &pass->nodes[index];

        if (node->objection == OBJECTION_OFFLINE)
            continue;
        if (node->cpus == 0 || node->memory_bytes == 0)
            return false;
        cpu[count] = (double)node->usage.cpus / node->cpus;
        loaded_cpu[count] = (double)(node->usage.cpus + (config->cpus ?: node->cpus)) / node->cpus;
        memory[count] = (double)node->usage.memory_bytes / (double)node->memory_bytes;
        loaded_memory[count] = ((double)node->usage.memory_bytes + (double)config->memory_bytes) /
                               (double)node->memory_bytes;
        all->nodes[count++] = index;
    }
    all->count = count;
    measure(count, cpu, loaded_cpu, all->values[RMS_CPU], all->values[MAX_CPU]);
    measure(count, memory, loaded_memory, all->values[RMS_MEMORY], all->values[MAX_MEMORY]);
    return true;
}

/* Adds one criterion's part to the squared distances from the best and the worst. */
static void add_distances(unsigned count, const double *values, double weight, double *to_best,
                          double *to_worst)
{
    double squares = 0;
    double best = INFINITY;
    double worst = 0;

    for (unsigned i = 0; i < count; i++) {
        squares += values[i] * values[i];
        best = MIN(best, values[i]);
        worst = MAX(worst, values[i]);
    }
    for (unsigned i = 0; i < count; i++) {
        double scale = weight * weight / squares;

        to_best[i] += scale * (values[i] - best) * (values[i] - best);
        to_worst[i] += scale * (worst - values[i]) * (worst - values[i]);
    }
}

bool rank_by_balance(const struct pass *pass, const struct config_service *config, uint64_t *ranks)
{
    struct alternatives all;
    double to_best[MAX_NODES] = {0};
    double to_worst[MAX_NODES] = {0};

    if ((config->cpus == 0 && config->memory_bytes == 0) || !list_alternatives(pass, config, &all))
        return false;
    for (unsigned criterion = 0; criterion < CRITERIA; criterion++)
        add_distances(all.count, all.values[criterion], weights[criterion], to_best, to_worst);
    for (unsigned i = 0; i < all.count; i++) {
        double near = sqrt(to_best[i]);
        double span = near + sqrt(to_worst[i]);

        ranks[all.nodes[i]] = span > NEGLIGIBLE ? (uint64_t)llround(near / span * RANK_STEPS) : 0;
    }
    return true;
}
