/* Operations on units and commands, which systemd runs itself. */

#include "daemon/resource/procedure.h"
#include "daemon/resource/program.h"

static void answer_as_told(struct procedure *procedure, const struct task_result *result)
{
    procedure_answer(procedure, result->outcome, result->detail);
}

static void answer_stopped(struct procedure *procedure, bool installed)
{
    procedure_tell_fitness(procedure, installed ? FITNESS_FIT : FITNESS_NOT_INSTALLED);
    procedure_answer(procedure, OUTCOME_STOPPED, procedure->kept.detail);
}

static void program_sought(struct procedure *procedure, const struct ruling *ruling)
{
    answer_stopped(procedure, ruling->kind != RULING_ABSENT);
}

static void seek_program(struct procedure *procedure)
{
    const struct assignment *assignment = &procedure->assignment;
    /* An earlier resource may mount it, and must get the chance. */
    bool may_appear = assignment->index > 0 && !program_is_of_system(assignment->words.at[0]);
    int exists = may_appear ? 1 : program_exists(assignment->words.at[0], false);

    if (exists >= 0)
        answer_stopped(procedure, exists);
    else if (!procedure->has_turn)
        procedure_take_turn(procedure, seek_program);
    else
        procedure_send(procedure, (struct errand){ROLE_PROBE, assignment->timeout_ns, false},
                       program_sought);
}

static void probed(struct procedure *procedure, const struct task_result *result)
{
    bool is_stopped = result->outcome == OUTCOME_STOPPED;

    procedure->kept = ruling_make(RULING_STOPPED, "%s", result->detail);
    if (is_stopped && procedure->assignment.resource == RESOURCE_COMMAND) {
        seek_program(procedure);
    } else if (is_stopped) {
        answer_stopped(procedure, result->installed);
    } else {
        if (result->outcome == OUTCOME_RUNNING)
            procedure_tell_fitness(procedure, FITNESS_FIT);
        answer_as_told(procedure, result);
    }
}

static void cleanup_cleared(struct procedure *procedure, const struct task_result *result)
{
    if (procedure->kept.kind == RULING_FAILED)
        procedure_answer(procedure, OUTCOME_FAILED, procedure->kept.detail);
    else
        answer_as_told(procedure, result);
}

static void cleanup_ran(struct procedure *procedure, const struct task_result *result)
{
    bool succeeded = result->outcome == OUTCOME_RUNNING && result->phase == PHASE_UP;

    procedure->kept = ruling_make(succeeded ? RULING_STOPPED : RULING_FAILED, "%s", result->detail);
    procedure_stop(procedure, ROLE_MAIN, procedure->assignment.stop_timeout_ns, cleanup_cleared);
}

static void run_cleanup(struct procedure *procedure, const struct task_result *earlier)
{
    if (earlier->outcome == OUTCOME_STOPPED)
        procedure_start(procedure, cleanup_ran);
    else
        answer_as_told(procedure, earlier);
}

/* It may have been for another recovery, so its result does not count. */
static void earlier_cleanup_ended(struct procedure *procedure, const struct task_result *result)
{
    (void)result;
    procedure_stop(procedure, ROLE_MAIN, procedure->assignment.stop_timeout_ns, run_cleanup);
}

void steps_begin_direct(struct procedure *procedure)
{
    switch (procedure->assignment.kind) {
    case OPERATION_START:
    case OPERATION_MIGRATE_FROM:
        procedure_start(procedure, answer_as_told);
        break;
    case OPERATION_STOP:
    case OPERATION_MIGRATE_TO:
        procedure_stop(procedure, ROLE_MAIN, procedure->assignment.timeout_ns, answer_as_told);
        break;
    case OPERATION_CLEANUP:
        procedure_look(procedure, ROLE_MAIN, LOOK_AWAIT, earlier_cleanup_ended);
        break;
    default:
        procedure_look(procedure, ROLE_MAIN, LOOK_VERIFY, probed);
    }
}
