#pragma once

#include "daemon/config/config.h"

/* IPv4 or IPv6, with or without brackets. An IPv4-mapped address becomes the IPv4 one. */
bool ip_address_parse(const char *text, struct address *address);

/* NULL if a host can have it; else what it is, such as "a multicast address". */
const char *ip_address_unusable_kind(const struct address *address);
bool ip_address_is_link_local(const struct address *address);

/* The node that has it, or NULL. */
const struct config_node *ip_address_owner(const struct config *config,
                                           const struct address *address);
