#pragma once

/* A call to the daemon, with its outcome turned into an exit status and a problem. */

#include <jansson.h>

#include "fencectl/invocation.h"

#define INTERFACE "org.fenced.Cluster"

/* These leave a new reference to the reply's parameters in *reply. The call's own are lent,
 * and may be NULL. */
int call_to_look(struct invocation *invocation, const char *method, json_t *parameters,
                 json_t **reply);
/* Shows progress on stderr. */
int call_to_change(struct invocation *invocation, const char *method, json_t *parameters,
                   json_t **reply);
