#include <inttypes.h>

#include "fencectl/simulate/trial.h"

void blueprint_choose(struct blueprint *blueprint, enum theme theme, struct dice *dice)
{
    /* Small clusters are quicker to run, and most rules bite hardest with two or three nodes. */
    unsigned nodes =
        (unsigned)(dice_percent(dice, 90) ? DICE_PICK(dice, 1, 2, 2, 2, 2, 3, 3, 3, 3, 3, 4)
                                          : DICE_PICK(dice, 4, 4, 5, 5, 6, TRIAL_NODES));
    uint64_t timeout_ns = SECOND_NS / 2 * DICE_PICK(dice, 1, 2, 4, 5, 10, 10, 10, 20);
    uint64_t beats = DICE_PICK(dice, 6, 8, 10, 10, 10, 20, 20);

    nodes += theme == THEME_NO_STORES && nodes == 1;
    if (theme == THEME_SIEGE)
        nodes = (unsigned)DICE_PICK(dice, 3, 3, 3, 4);
    *blueprint = (struct blueprint){
        .node_count = nodes,
        .store_count = (unsigned)DICE_PICK(dice, 1, 1, 1, 1, 1, 3, 3, 3, 3, 5),
        .address_count = 1U + dice_percent(dice, 10),
        .timeout_ns = timeout_ns,
        /* A narrow margin hides the least. */
        .margin_ns = DICE_PICK(dice, 10 * MILLISECOND_NS, 10 * MILLISECOND_NS, timeout_ns / 10),
        .rejoin_grace_ns = timeout_ns * DICE_PICK(dice, 0, 0, 1, 2),
        .beats_per_second = (unsigned)((beats * nodes * SECOND_NS + timeout_ns - 1) / timeout_ns),
        .always_armed = dice_percent(dice, theme == THEME_CHAOS ? 15 : 60),
    };

    unsigned listed = 1 + dice_below(dice, TRIAL_SERVICES - 1);

    for (unsigned i = 0; i < TRIAL_SERVICES; i++) {
        blueprint->services[i].listed = i < listed;
        blueprint->services[i].home = dice_percent(dice, 50) ? (int)dice_below(dice, nodes) : -1;
        blueprint->services[i].resource_count = 1U + dice_percent(dice, 25);
        blueprint->services[i].retries = dice_below(dice, 3);
    }
}

static void write_services(const struct blueprint *blueprint, FILE *out)
{
    for (unsigned i = 0; i < TRIAL_SERVICES; i++) {
        if (!blueprint->services[i].listed)
            continue;
        fprintf(out, "[service svc%u]\nstate = %s\nmax_restart = %u\n", i,
                target_name(blueprint->services[i].target), blueprint->services[i].retries);
        if (blueprint->services[i].home >= 0)
            fprintf(out, "node = n%d\n", blueprint->services[i].home);
        for (unsigned part = 0; part < blueprint->services[i].resource_count; part++)
            fprintf(out, "unit = svc%u-%u.service\n", i, part);
    }
}

char *blueprint_text(const struct blueprint *blueprint, size_t *size)
{
    char *text = NULL;
    FILE *out = must_have(open_memstream(&text, size));

    fprintf(out,
            "# Edition %u\n[cluster]\nname = random\ntimeout = %" PRIu64 "ms\nmargin = %" PRIu64
            "ms\nrejoin_grace = %" PRIu64 "ms\nmax_beats_per_second = %u\nalways_armed = %s\n",
            blueprint->edition, blueprint->timeout_ns / MILLISECOND_NS,
            blueprint->margin_ns / MILLISECOND_NS, blueprint->rejoin_grace_ns / MILLISECOND_NS,
            blueprint->beats_per_second, blueprint->always_armed ? "yes" : "no");
    for (unsigned i = 0; i < blueprint->store_count; i++)
        fprintf(out, "[store s%u]\npath = auto\n", i);
    for (unsigned i = 0; i < blueprint->node_count; i++) {
        fprintf(out, "[node n%u]\n", i);
        if (blueprint->address_count > 1)
            fprintf(out, "address = 192.0.2.%u, 198.51.100.%u\n", i + 1, i + 1);
    }
    write_services(blueprint, out);
    fclose(out);
    return must_have(text);
}
