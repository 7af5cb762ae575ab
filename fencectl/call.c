#include "fencectl/call.h"

#include <string.h>

#include "base/clock.h"
#include "fencectl/client.h"
#include "fencectl/output.h"

static bool show_progress(json_t *parameters, void *context)
{
    const char *message = text_at(parameters, "message", NULL);

    (void)context;
    if (message)
        fprintf(stderr, "%s\n", message);
    return true;
}

static int refusal_status(const char *name)
{
    if (strcmp(name, INTERFACE ".Invalid") == 0 || strcmp(name, VARLINK_INVALID_PARAMETER) == 0)
        return EXIT_USAGE;
    return strcmp(name, INTERFACE ".NoQuorum") == 0 ? EXIT_NO_CLUSTER : EXIT_FAILED;
}

static int call(struct invocation *invocation, struct client_request request, json_t **reply)
{
    CLEANUP(client_result_clear) struct client_result result = {0};
    struct error error;

    request.path = invocation->options[OPTION_SOCKET];
    request.deadline_ns =
        invocation->timeout_ns == NEVER ? NEVER : clock_now_ns() + invocation->timeout_ns;
    if (client_call(&request, &result, &error) < 0)
        return fail(invocation, EXIT_FAILED, "%s", error.message);

    switch (result.outcome) {
    case CLIENT_REPLIED:
        *reply = json_incref(result.response.parameters);
        return EXIT_DONE;
    case CLIENT_REFUSED:
        return fail(invocation, refusal_status(result.response.error), "%s",
                    text_at(result.response.parameters, "reason", error.message));
    case CLIENT_NO_DAEMON:
        return fail(invocation, EXIT_NO_CLUSTER, "%s", error.message);
    default:
        return fail(invocation, EXIT_OUTCOME_UNKNOWN, "%s%s", error.message,
                    request.on_continues
                        ? ". The outcome is unknown: it may still happen. See `fencectl status`"
                        : "");
    }
}

int call_to_look(struct invocation *invocation, const char *method, json_t *parameters,
                 json_t **reply)
{
    int status = call(invocation,
                      (struct client_request){.method = method, .parameters = parameters}, reply);

    /* A look has no outcome to be unsure of: a daemon that does not answer is as good as none. */
    return status == EXIT_OUTCOME_UNKNOWN ? EXIT_NO_CLUSTER : status;
}

int call_to_change(struct invocation *invocation, const char *method, json_t *parameters,
                   json_t **reply)
{
    struct client_request request = {
        .method = method,
        .parameters = parameters,
        .on_continues = show_progress,
    };

    return call(invocation, request, reply);
}
