#pragma once

#include "daemon/resource/network.h"

/* Tells the neighbours that the address is now here: by gratuitous ARP, or an unsolicited neighbour
 * advertisement. Does nothing on a link that is not Ethernet. Returns 0 or -errno. */
int announce(const struct address *address, const struct interface *interface);
