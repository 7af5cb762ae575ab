#pragma once

/* One run of the random mode: a cluster, its faults and its healing, all made from a seed. */

#include "fencectl/simulate/world.h"

#define TRIAL_NODES 7
#define TRIAL_SERVICES 4

/* Arbitrary faults, faults aimed at the vouch rules, or one row of the table of what is ridden out.
 */
enum theme {
    THEME_CHAOS,
    THEME_SIEGE,
    THEME_MINORITY,
    THEME_NO_STORES,
    THEME_CUT_OFF,
    THEME_STARVED,
    THEME_SLOW_STORES,
};

/* What the cluster file is written from. */
struct blueprint {
    unsigned node_count, store_count, address_count;
    uint64_t timeout_ns, margin_ns, rejoin_grace_ns;
    unsigned beats_per_second;
    bool always_armed;
    struct {
        bool listed;
        enum target target;
        int home;
        unsigned resource_count, retries;
    } services[TRIAL_SERVICES];
    unsigned edition; /* so that no two files are alike */
};

struct trial {
    struct world *world;
    struct dice dice; /* the world's own takes over once it is made */
    enum theme theme;
    struct blueprint blueprint;
    bool healing;

    /* Of the chaos. */
    uint64_t kinds;   /* a bit for each kind of fault that this run uses */
    unsigned moments; /* a bit for each moment that it aims at */
    unsigned aim_percent, aims_left;
    uint64_t spacing_ns;
    struct machine *loner; /* in a siege, the one that keeps the stores */
};

/* trial.c. The timeline goes to `out`, if there is one. Adds to the tallies. False, with the
 * reason, if a check failed. */
bool trial_run(uint64_t seed, FILE *out, struct tallies *tallies, struct error *failure);
/* Asks that machine's daemon to apply the blueprint as it is now. */
void trial_apply(struct trial *trial, struct machine *machine);

/* blueprint.c */
void blueprint_choose(struct blueprint *blueprint, enum theme theme, struct dice *dice);
char *blueprint_text(const struct blueprint *blueprint, size_t *size);

/* heal.c */
/* Waits until every node is a member and every service is as its target says. */
void trial_settle(struct trial *trial);
void trial_heal(struct trial *trial);

/* chaos.c */
void chaos_run(struct trial *trial);
/* Actions: each brings a machine or its daemon back, unless its serial has moved on. */
void chaos_boot(void *subject, uint64_t boot_serial);
void chaos_start_daemon(void *subject, uint64_t daemon_serial);

/* From now on, machines and daemons that go down come back. */
void chaos_keep_running(struct trial *trial);

/* siege.c */
void siege_run(struct trial *trial);

/* faults.c */
uint64_t faults_choose_kinds(struct dice *dice);
/* One of the trial's kinds. */
void fault_strike(struct trial *trial, struct machine *victim);
/* If the trial's kinds allow one, sets a trap for the machine's next steps. */
bool fault_set_trap(struct trial *trial, struct machine *victim);
uint64_t fault_duration_ns(struct world *world);
/* Of any sort, until then. */
struct path fault_of_path(struct world *world, uint64_t until_ns);
/* A bit for each of so many stores. */
unsigned fault_some_stores(struct world *world, unsigned count);
void fault_stores(struct machine *machine, unsigned stores, const struct path *fault);

/* ride_out.c */
void ride_out_run(struct trial *trial);
