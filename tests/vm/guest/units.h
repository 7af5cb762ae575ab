#pragma once

#include <stdio.h>

/* Writes a line for each unit that has a process, as the cgroups under the folder `cgroups` have
 * it, and leaves watches on `inotify` for whatever could change the list. Changes directory. */
void units_list(int cgroups, int inotify, FILE *list);
