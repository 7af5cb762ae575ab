/* Many random runs, shared among child processes. A run that crashes or never ends takes only its
 * child with it, and its seed is still told. */
#include "fencectl/simulate/seeds.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "fencectl/simulate/trial.h"

#define MAX_FAILURES 20 /* it stops after so many */
#define CPU_PER_SEED_S 60

struct failure {
    uint64_t seed;
    struct error reason;
};

/* In memory that all the jobs share. */
struct board {
    _Atomic uint64_t taken, ended;
    _Atomic unsigned failure_count;
    struct failure failures[MAX_FAILURES];
    struct job {
        pid_t pid;
        uint64_t seed;
        struct tallies tallies;
    } jobs[MAX_JOBS];
};

#define TALLY_TEXT(name, text) text,
static const char *const tally_texts[] = {TALLIES(TALLY_TEXT)};

static void note_failure(struct board *board, uint64_t seed, const struct error *reason)
{
    unsigned at = board->failure_count++;

    if (at < MAX_FAILURES)
        board->failures[at] = (struct failure){seed, *reason};
    fprintf(stderr,
            "Seed %" PRIu64 " failed: %s\n  Replay: fencectl simulate --random --seed %" PRIu64
            "\n",
            seed, reason->message, seed);
}

static void run_one(struct board *board, struct job *job, FILE *out)
{
    struct error reason;

    if (!trial_run(job->seed, out, &job->tallies, &reason)) {
        fflush(out);
        note_failure(board, job->seed, &reason);
    }
    board->ended++;
}

static void work(const struct seeds *seeds, struct board *board, struct job *job)
{
    const struct itimerval limit = {.it_value = {CPU_PER_SEED_S, 0}};

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (uint64_t next;
         board->failure_count < MAX_FAILURES && (next = board->taken++) < seeds->count;) {
        job->seed = seeds->first + next;
        setitimer(ITIMER_VIRTUAL, &limit, NULL);
        run_one(board, job, NULL);
    }
}

static int run_jobs(const struct seeds *seeds, struct board *board)
{
    int r = 0;

    fflush(NULL);
    for (unsigned i = 0; r == 0 && i < seeds->jobs; i++) {
        pid_t pid = fork();

        if (pid == 0) {
            work(seeds, board, &board->jobs[i]);
            exit(EXIT_SUCCESS);
        }
        r = pid < 0 ? -errno : 0;
        board->jobs[i].pid = pid;
    }
    for (const struct job *job = board->jobs; job < board->jobs + seeds->jobs && job->pid > 0;
         job++) {
        struct error reason;
        int status = 0;

        if (TEMP_FAILURE_RETRY(waitpid(job->pid, &status, 0)) < 0)
            r = -errno;
        if (WIFSIGNALED(status))
            error_write(&reason, "%s",
                        WTERMSIG(status) == SIGVTALRM ? "it never ends"
                                                      : strsignal(WTERMSIG(status)));
        else
            error_write(&reason, "its job exited with status %d", WEXITSTATUS(status));
        if (status != 0)
            note_failure(board, job->seed, &reason);
    }
    return r;
}

static void print_text(const struct board *board, const struct tallies *tallies, uint64_t took_ns)
{
    printf("\n");
    for (unsigned i = 0; i < TALLY_COUNT; i++)
        printf("%14" PRIu64 "  %s\n", tallies->of[i], tally_texts[i]);
    printf("\nSeeds run: %" PRIu64 ", in %.1f s. Failed: %u.\n", (uint64_t)board->ended,
           (double)took_ns / 1e9, (unsigned)board->failure_count);
}

static void print_json(const struct board *board, const struct tallies *tallies)
{
    json_t *reached = json_object();
    json_t *failures = json_array();

    for (unsigned i = 0; i < TALLY_COUNT; i++)
        json_object_set_new(reached, tally_texts[i], json_integer((json_int_t)tallies->of[i]));
    for (unsigned i = 0; i < MIN(board->failure_count, MAX_FAILURES); i++)
        json_array_append_new(failures,
                              json_pack("{sI so}", "seed", (json_int_t)board->failures[i].seed,
                                        "reason", status_text(board->failures[i].reason.message)));

    json_t *outcome = must_have(json_pack("{sI so so}", "seeds", (json_int_t)board->ended,
                                          "failures", failures, "reached", reached));

    json_dumpf(outcome, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(outcome);
}

int seeds_run(const struct seeds *seeds)
{
    struct board *board =
        mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t started_ns = clock_now_ns();
    struct tallies tallies = {0};

    must_have(board == MAP_FAILED ? NULL : board);
    if (seeds->count == 1) {
        board->jobs[0].seed = seeds->first;
        /* So that a crash leaves its timeline. */
        setvbuf(stdout, NULL, _IOLBF, 0);
        run_one(board, &board->jobs[0], seeds->json ? stderr : stdout);
    } else {
        must_succeed(run_jobs(seeds, board));
    }
    for (unsigned job = 0; job < seeds->jobs; job++)
        for (unsigned i = 0; i < TALLY_COUNT; i++)
            tallies.of[i] += board->jobs[job].tallies.of[i];
    if (seeds->json)
        print_json(board, &tallies);
    else
        print_text(board, &tallies, clock_now_ns() - started_ns);

    bool passed = board->failure_count == 0;

    munmap(board, sizeof(*board));
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
