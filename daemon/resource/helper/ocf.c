/* Runs one action of an OCF agent. The daemon has put the parameters in the environment. */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "daemon/resource/helper/helper.h"
#include "daemon/resource/helper/mark.h"
#include "daemon/resource/words.h"

#define NOT_RUN (-1)

enum ocf_status {
    OCF_SUCCESS = 0,
    OCF_ERR_GENERIC = 1,
    OCF_ERR_ARGS = 2,
    OCF_ERR_UNIMPLEMENTED = 3,
    OCF_ERR_PERM = 4,
    OCF_ERR_INSTALLED = 5,
    OCF_ERR_CONFIGURED = 6,
    OCF_NOT_RUNNING = 7,
    OCF_RUNNING_PROMOTED = 8,
    OCF_FAILED_PROMOTED = 9,
    OCF_DEGRADED = 190,
    OCF_DEGRADED_PROMOTED = 191,
};

struct run {
    int status; /* or NOT_RUN */
    char account[RULING_DETAIL_SIZE];

    /* Of its standard error. */
    char line[160], reason[160];
    size_t line_length;
};

static const char *meaning_of(int status)
{
    static const char *const meanings[] = {
        [OCF_SUCCESS] = "success",
        [OCF_ERR_GENERIC] = "error",
        [OCF_ERR_ARGS] = "invalid parameter",
        [OCF_ERR_UNIMPLEMENTED] = "not implemented",
        [OCF_ERR_PERM] = "insufficient privilege",
        [OCF_ERR_INSTALLED] = "not installed",
        [OCF_ERR_CONFIGURED] = "not configured",
        [OCF_NOT_RUNNING] = "not running",
        [OCF_RUNNING_PROMOTED] = "promoted",
        [OCF_FAILED_PROMOTED] = "failed while promoted",
    };

    if (status == OCF_DEGRADED || status == OCF_DEGRADED_PROMOTED)
        return "degraded";
    return (size_t)status < ARRAY_SIZE(meanings) ? meanings[status] : "error";
}

static void note_letter(struct run *run, char letter)
{
    size_t prefix = strlen(OCF_REASON_PREFIX);

    if (letter != '\n') {
        if (run->line_length + 1 < sizeof(run->line))
            run->line[run->line_length++] = letter;
        return;
    }
    run->line[TAKE(run->line_length, 0)] = '\0';
    if (strncmp(run->line, OCF_REASON_PREFIX, prefix) == 0)
        snprintf(run->reason, sizeof(run->reason), "%s", run->line + prefix);
}

/* Passes on to the journal what one read gives. Returns its size, and 0 at the end. */
static size_t relay(int errors, struct run *run)
{
    char chunk[4096];
    ssize_t size = TEMP_FAILURE_RETRY(read(errors, chunk, sizeof(chunk)));

    if (size <= 0)
        return 0;
    for (ssize_t i = 0; i < size; i++)
        note_letter(run, chunk[i]);
    fwrite(chunk, 1, (size_t)size, stderr);
    return (size_t)size;
}

/* The agent's daemons may have the pipe too, so its end is not the agent's. They must not die of
 * SIGPIPE either: a child reads on for as long as they have it. */
static void follow(pid_t agent, int errors, struct run *run)
{
    CLEANUP(closep) int process = pidfd_open(agent, 0);
    struct pollfd events[] = {{errors, POLLIN, 0}, {process, POLLIN, 0}};
    int pending = 0;

    while (TEMP_FAILURE_RETRY(poll(events, 2, -1)) > 0 && events[1].revents == 0)
        if (relay(errors, run) == 0)
            return;
    ioctl(errors, FIONREAD, &pending);
    for (size_t size = 1; pending > 0 && size > 0; pending -= (int)size)
        size = relay(errors, run);
    if ((poll(events, 1, 0) == 1 && events[0].revents == POLLHUP) || fork() != 0)
        return;
    signal(SIGTERM, SIG_IGN);
    while (relay(errors, run) > 0)
        continue;
    _exit(EXIT_SUCCESS);
}

/* Returns 0 or an errno. */
static int spawn(const char *path, const char *action, int errors, pid_t *agent)
{
    CLEANUP(words_clear) struct words environment = {0};
    char *const argv[] = {(char *)path, (char *)action, NULL};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t all;

    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "NOTIFY_SOCKET=", strlen("NOTIFY_SOCKET=")) != 0)
            words_add(&environment, "%s", *variable);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&files);

    int r = environment.failed ? ENOMEM
                               : posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO);
    if (r == 0)
        r = posix_spawn(agent, path, &files, &attributes, argv, environment.at);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return r;
}

static struct run run_action(const char *path, const char *action)
{
    struct run run = {.status = NOT_RUN};
    int ends[2] = {-1, -1};
    int status = 0;
    pid_t agent = 0;

    helper_progress("in the agent's %s", action);

    int r = pipe2(ends, O_CLOEXEC) < 0 ? errno : spawn(path, action, ends[1], &agent);
    CLEANUP(closep) int errors = ends[0];
    closep(&ends[1]);
    if (r == 0) {
        follow(agent, errors, &run);
        r = TEMP_FAILURE_RETRY(waitpid(agent, &status, 0)) < 0 ? errno : 0;
    }
    note_letter(&run, '\n');
    if (r != 0) {
        if (r == ENOENT || r == ENOTDIR || r == EACCES || r == ENOEXEC)
            run.status = OCF_ERR_INSTALLED;
        snprintf(run.account, sizeof(run.account), "cannot run %.120s: %s", path, strerror(r));
    } else if (WIFSIGNALED(status)) {
        run.status = OCF_ERR_GENERIC;
        snprintf(run.account, sizeof(run.account), "the agent's %.16s was killed by signal %d",
                 action, WTERMSIG(status));
    } else {
        run.status = WEXITSTATUS(status);
        snprintf(run.account, sizeof(run.account), "the agent's %.16s returned %d (%s)%s%.120s",
                 action, run.status, meaning_of(run.status), run.reason[0] ? ": " : "", run.reason);
    }
    return run;
}

static enum ruling_kind judge(const char *action, int status)
{
    bool is_monitor = strcmp(action, "monitor") == 0;
    bool is_departure = strcmp(action, "stop") == 0 || strcmp(action, "migrate_to") == 0;

    switch (status) {
    case NOT_RUN:
        return RULING_NONE;
    case OCF_SUCCESS:
        return is_departure ? RULING_STOPPED : RULING_RUNNING;
    case OCF_RUNNING_PROMOTED:
    case OCF_DEGRADED:
    case OCF_DEGRADED_PROMOTED:
        return is_monitor ? RULING_RUNNING : RULING_FAILED;
    case OCF_NOT_RUNNING:
        return is_monitor ? RULING_STOPPED : RULING_FAILED;
    case OCF_ERR_INSTALLED:
        return RULING_ABSENT;
    case OCF_ERR_ARGS:
    case OCF_ERR_CONFIGURED:
        return RULING_REFUSED;
    default:
        return RULING_FAILED;
    }
}

/* An agent that is missing, or rejects its parameters, cannot have started anything. But if the
 * resource may be running, the agent is only unable to tell. */
static enum ruling_kind weigh(enum ruling_kind kind, bool was_marked)
{
    bool is_excuse = kind == RULING_ABSENT || kind == RULING_REFUSED;

    if (is_excuse && was_marked)
        return RULING_FAILED;
    if (is_excuse || kind == RULING_STOPPED)
        mark_clear();
    else if (kind != RULING_NONE)
        mark_set();
    return kind;
}

struct ruling ocf_act(const char *root, const char *action, const char *agent)
{
    const char *colon = strchr(agent, ':');
    bool leaves = strcmp(action, "migrate_to") == 0;
    bool arrives = strcmp(action, "migrate_from") == 0;
    bool was_marked = mark_is_set();
    char path[PATH_MAX];

    if (!colon || strchr(agent, '/') || agent[0] == '.')
        return ruling_make(RULING_NONE, "'%s' is not PROVIDER:AGENT", agent);
    snprintf(path, sizeof(path), "%s/resource.d/%.*s/%s", root, (int)(colon - agent), agent,
             colon + 1);
    signal(SIGPIPE, SIG_IGN); /* journald may go away */

    int r = arrives || strcmp(action, "start") == 0 ? mark_set() : 0;
    if (r < 0)
        return ruling_make(RULING_FAILED, "cannot write in " MARK_FOLDER ": %s", strerror(-r));

    struct run run = run_action(path, action);
    if (run.status == OCF_ERR_UNIMPLEMENTED && (leaves || arrives)) {
        action = leaves ? "stop" : "start";
        run = run_action(path, action);
    }
    return ruling_make(weigh(judge(action, run.status), was_marked), "%s", run.account);
}
