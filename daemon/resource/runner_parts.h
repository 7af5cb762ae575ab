#pragma once

/* runner.c keeps the connection, the queue of calls and the watches; task.c decides which calls
 * an operation makes, and what their answers mean. */

#include <sys/queue.h>

#include "daemon/resource/runner.h"
#include "daemon/resource/unit.h"

#define MAX_REFUSED 256
#define TIMER_ACCURACY_US 1000

enum call {
    CALL_NONE,
    CALL_START,
    CALL_STOP,
    CALL_INSPECT,
    CALL_LIST_PROCESSES,
    CALL_TERM,
    CALL_KILL,
    CALL_RESET_FAILED,
};

/* A unit that has been inspected, and whose changes are passed on. */
struct watch {
    char *path; /* first: the tree's key */
    char service[NAME_SIZE];
    unsigned index;
    enum phase phase;
    struct task *task;
    bool moved; /* since its task last inspected it */
    struct watch *next;
};

/* An operation under way. */
struct task {
    struct runner *runner;
    TAILQ_ENTRY(task) all, queue;

    uint64_t id;
    enum operation_kind kind;
    char service[NAME_SIZE];
    unsigned index;
    char *unit, *path;
    bool is_command;
    struct transient transient;
    struct watch *watch;

    /* It waits for one of: its turn to call, an answer, its job, a change, or the end of a pause.
     */
    enum call call;
    bool queued;
    sd_bus_slot *slot;
    char *job;
    bool awaits_change;
    uint64_t resume_us;

    sd_event_source *timer;
    uint64_t began_us, deadline_us;
    bool termed, killing;
    bool expired; /* it takes one last look */
    char job_result[32];

    /* From the last inspection. */
    enum phase phase;
    bool failed, remains_after_exit, stop_command_failed;
    char *cgroup;
    char summary[96];
};

TAILQ_HEAD(task_list, task);

struct runner {
    sd_event *loop;
    struct runner_callbacks callbacks;
    struct runner_options options;

    sd_bus *bus;
    bool ready;
    bool shutting_down;
    sd_event_source *reconnect, *pump;
    uint64_t reconnect_delay_us;

    struct task_list tasks;
    struct task_list urgent, probes; /* waiting for their turn to call */
    unsigned calls_in_flight;
    uint64_t refused[MAX_REFUSED]; /* operations that there was no memory for */
    unsigned refused_count;

    void *watch_tree;
    struct watch *watches;
};

uint64_t runner_now_us(void);
/* Drops whatever the task was waiting for. */
void runner_cancel(struct task *task);
void runner_call(struct task *task, enum call call);
/* The unit's real name may differ from the one that the task was given. */
int runner_watch(struct task *task, const char *unit);
/* Answers the operation, and frees the task. */
void runner_finish(struct task *task, enum outcome outcome, const char *format, ...)
    PRINTF_LIKE(3, 4);

int task_new(struct runner *runner, const struct operation *operation, struct task **task);
void task_free(struct task *task);
/* Also after a lost connection: every call may be made twice. */
void task_begin(struct task *task);
int task_compose(const struct task *task, sd_bus_message **message);
/* These may finish the task. */
void task_answered(struct task *task, enum call call, sd_bus_message *reply);
void task_give_up(struct task *task, const char *why);
void task_job_removed(struct task *task, const char *result);
