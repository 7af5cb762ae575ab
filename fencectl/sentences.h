#pragma once

/* The answers to `why` and `apply --dry-run` as text, for fencectl and the simulator's `ctl`. */

#include <jansson.h>
#include <stdio.h>

void print_why(FILE *out, const json_t *why);
void print_actions(FILE *out, const json_t *actions);
