#pragma once

/* What a valid cluster file probably does not mean. */

#include "daemon/config/config.h"

/* Calls warn() with each "FILE:LINE: warning: ...". Returns 0 or -ENOMEM. */
int config_warnings(const struct config *config, const char *file_name,
                    void (*warn)(const char *message, void *context), void *context);
