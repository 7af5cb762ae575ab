#include "fencectl/simulate/simulate.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <sodium.h>

#include "base/file.h"
#include "fence/store/format.h"
#include "fencectl/simulate/play.h"
#include "fencectl/simulate/seeds.h"

#define EXIT_BAD_INPUT 2
#define LARGEST_SEED (UINT64_C(1) << 62)

static const char help[] =
    "Usage: fencectl simulate CLUSTER_FILE SCENARIO [OPTIONS]\n"
    "       fencectl simulate --random [OPTIONS]\n"
    "\n"
    "Rehearse a scenario on a cluster file, or try random faults on random clusters. It runs in\n"
    "virtual time, needs no root, and touches no store, watchdog or service.\n"
    "\n"
    "Options:\n"
    "  --seed N     What decides every chance; with --random, the first seed (default 1)\n"
    "  --count N    With --random, how many seeds (default 1, which prints its timeline)\n"
    "  --jobs N     With --random, how many processes (default 1)\n"
    "  --verbose    Show the steps of the protocol in a scenario's timeline\n"
    "  --json       Print the outcome as one object, and the timeline to standard error\n"
    "  --help       Print this\n";

struct options {
    const char *files[2];
    unsigned file_count;
    uint64_t seed, count, jobs;
    bool random, verbose, json, help;
};

static int read_number(const char *option, uint64_t least, uint64_t most, uint64_t *number,
                       struct error *error)
{
    *number = strtoull(optarg, NULL, 10);
    if (!optarg[0] || optarg[strspn(optarg, "0123456789")] || *number < least || *number > most)
        return error_set(error, -EINVAL,
                         "%s: '%.80s' is not a whole number from %" PRIu64 " to %" PRIu64, option,
                         optarg, least, most);
    return 0;
}

static void add_file(struct options *options, const char *name)
{
    if (options->file_count < ARRAY_SIZE(options->files))
        options->files[options->file_count] = name;
    options->file_count++;
}

static int take_option(int letter, const char *word, struct options *options, struct error *error)
{
    switch (letter) {
    case 1:
        add_file(options, optarg);
        return 0;
    case 's':
        return read_number("--seed", 0, LARGEST_SEED, &options->seed, error);
    case 'c':
        return read_number("--count", 1, LARGEST_SEED, &options->count, error);
    case 'j':
        return read_number("--jobs", 1, MAX_JOBS, &options->jobs, error);
    case ':':
        return error_set(error, -EINVAL, "%s needs a value", word);
    case '?':
        return error_set(error, -EINVAL, "unknown option '%.80s'", word);
    default:
        options->random |= letter == 'r';
        options->verbose |= letter == 'v';
        options->json |= letter == 'J';
        options->help |= letter == 'h';
        return 0;
    }
}

/* It reads on after a mistake, so that a later --json still counts. */
static int read_options(int argc, char **argv, struct options *options, struct error *error)
{
    static const struct option known[] = {
        {"seed", required_argument, NULL, 's'}, {"count", required_argument, NULL, 'c'},
        {"jobs", required_argument, NULL, 'j'}, {"random", no_argument, NULL, 'r'},
        {"verbose", no_argument, NULL, 'v'},    {"json", no_argument, NULL, 'J'},
        {"help", no_argument, NULL, 'h'},       {0},
    };
    struct error later;
    int r = 0;

    optind = 0;
    for (int at = 1, letter; (letter = getopt_long(argc, argv, "-:h", known, NULL)) != -1;
         at = optind)
        if (take_option(letter, argv[at], options, r < 0 ? &later : error) < 0)
            r = -EINVAL;
    while (optind < argc)
        add_file(options, argv[optind++]);
    if (r < 0 || options->help)
        return r;
    if (options->file_count != (options->random ? 0 : 2))
        return error_set(error, -EINVAL,
                         "usage: fencectl simulate CLUSTER_FILE SCENARIO, or fencectl simulate "
                         "--random");
    if (!options->random && (options->count || options->jobs))
        return error_set(error, -EINVAL, "--count and --jobs go with --random");
    return 0;
}

static void print_object(json_t *object)
{
    json_dumpf(object, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(object);
}

static int read_text(const char *path, char **text, size_t *size, struct error *error)
{
    int r = file_read(path, CONFIG_MAX_SIZE, text, size);

    return r < 0 ? error_set(error, r, "%s: %s", path, strerror(-r)) : 0;
}

static int prepare(const struct options *options, struct scenario *scenario, struct world **world,
                   struct error *error)
{
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(freep) char *cluster = NULL;
    CLEANUP(freep) char *script = NULL;
    size_t cluster_size = 0;
    size_t script_size = 0;
    int r = read_text(options->files[0], &cluster, &cluster_size, error);

    if (r == 0)
        r = config_parse(options->files[0], cluster, cluster_size, &config, error);
    if (r == 0)
        r = read_text(options->files[1], &script, &script_size, error);
    if (r == 0 && strlen(script) != script_size)
        r = error_set(error, -EINVAL, "%s: it is not text", options->files[1]);
    if (r == 0)
        r = scenario_parse(options->files[1], script, config, scenario, error);
    if (r < 0)
        return r;

    uint64_t store_size = scenario_store_size(scenario, config);

    if (store_size < STORE_MIN_SIZE)
        return error_set(error, -EINVAL, "%s: a store needs at least %" PRIu64 " MiB",
                         options->files[1], STORE_MIN_SIZE >> 20);
    return world_new(options->files[0], cluster, cluster_size, store_size, options->seed, world,
                     error);
}

static int refuse(const struct options *options, const struct error *error)
{
    fprintf(stderr, "fencectl: %s\n", error->message);
    if (options->json)
        print_object(json_pack("{so}", "error", status_text(error->message)));
    return EXIT_BAD_INPUT;
}

static int rehearse(const struct options *options)
{
    CLEANUP(scenario_clear) struct scenario scenario = {0};
    CLEANUP(world_freep) struct world *world = NULL;
    struct error error;

    if (prepare(options, &scenario, &world, &error) < 0)
        return refuse(options, &error);
    timeline_open(world, options->json ? stderr : stdout, options->verbose);

    int status = play_scenario(world, &scenario, &error);

    if (status == EXIT_SUCCESS)
        timeline_say(world, NULL, "passed; resets: %zu", world->reset_count);
    if (options->json)
        print_object(play_outcome(world));
    fflush(stdout);
    if (status != EXIT_SUCCESS)
        fprintf(stderr, "fencectl: %s\n", error.message);
    return status;
}

int simulate_main(int argc, char **argv)
{
    struct options options = {.seed = 1};
    struct error error;

    if (read_options(argc, argv, &options, &error) < 0)
        return refuse(&options, &error);
    if (options.help) {
        fputs(help, stdout);
        return EXIT_SUCCESS;
    }
    must_succeed(sodium_init() < 0 ? -EIO : 0);
    if (!options.random)
        return rehearse(&options);
    return seeds_run(&(struct seeds){options.seed, MAX(options.count, 1U),
                                     (unsigned)MAX(options.jobs, 1U), options.json});
}
