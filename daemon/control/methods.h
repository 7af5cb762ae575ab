#pragma once

/* The methods of org.fenced.Cluster. */

#include "daemon/core/core.h"

struct daemon;
struct control;

int control_new(struct daemon *daemon, struct control **control, struct error *error);

/* For core_setup.reply. */
void control_reply(void *control, uint64_t request, enum reply_kind kind, const char *message);

uint64_t control_malformed(const struct control *control);
