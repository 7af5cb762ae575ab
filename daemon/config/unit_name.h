#pragma once

#include "base/error.h"

#define UNIT_NAME_SIZE 256 /* systemd's limit, with the NUL */

/* The full name of a unit that a service may run; as with systemctl, "nginx" is "nginx.service".
 * Returns 0, or -EINVAL with the cause. */
int unit_name_complete(const char *text, char name[static UNIT_NAME_SIZE], struct error *error);
