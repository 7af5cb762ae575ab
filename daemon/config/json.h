#pragma once

#include <jansson.h>

#include "daemon/config/config.h"

/* The file as understood, with its defaults: files that mean the same give equal JSON.
 * NULL if memory runs out. */
json_t *config_to_json(const struct config *config);
