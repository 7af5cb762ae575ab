#pragma once

#include "daemon/manager/manager.h"
#include "daemon/manager/record.h"

#define REASON_SIZE sizeof(((struct service_status *)NULL)->reason)

/* Why it waits, moves or has failed; empty if there is nothing to say. */
void describe_reason(const struct config *config, const struct service_record *record,
                     char text[REASON_SIZE]);
