#pragma once

#include <stdio.h>

/* Writes a line for each address, as address=IP, and for each of init's mount points, as mountinfo
 * spells it. `proc` is that folder. */
void holdings_list(int proc, FILE *list);

/* A socket that becomes readable when an address comes or goes. */
int holdings_watch_addresses(void);
