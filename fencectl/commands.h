#pragma once

/* Each returns an exit status. command_line.c has checked the options and counted the operands. */

#include "fencectl/invocation.h"

int command_init(struct invocation *invocation);
int command_join(struct invocation *invocation);
int command_check(struct invocation *invocation);
int command_status(struct invocation *invocation);
int command_events(struct invocation *invocation);
int command_why(struct invocation *invocation);
int command_config(struct invocation *invocation);
int command_apply(struct invocation *invocation);
int command_fence(struct invocation *invocation);
int command_order(struct invocation *invocation);
int command_store_list(struct invocation *invocation);
int command_store_dump(struct invocation *invocation);
/* Its operands are all the words after its name, unchecked. */
int command_simulate(struct invocation *invocation);
