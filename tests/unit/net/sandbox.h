#pragma once

/* A network namespace of the test's own, and interfaces in it. */

#include <arpa/inet.h>
#include <net/if.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/link/veth.h>
#include <sched.h>
#include <stdbool.h>
#include <unistd.h>

#include "base/address.h"
#include "tests/unit/test.h"

static struct nl_sock *sandbox;

static inline struct address address_of(const char *text)
{
    struct address address = {.family = strchr(text, ':') ? AF_INET6 : AF_INET};

    assert_int_equal(inet_pton(address.family, text, address.bytes), 1);
    return address;
}

static inline void sandbox_set_up(const char *name, bool up)
{
    struct rtnl_link *link, *change = rtnl_link_alloc();

    assert_int_equal(rtnl_link_get_kernel(sandbox, 0, name, &link), 0);
    (up ? rtnl_link_set_flags : rtnl_link_unset_flags)(change, IFF_UP);
    assert_int_equal(rtnl_link_change(sandbox, link, change, 0), 0);
    rtnl_link_put(change);
    rtnl_link_put(link);
}

/* Skips the test if it cannot have a namespace. */
static inline void sandbox_enter(void)
{
    if (unshare(CLONE_NEWNET) < 0)
        skip();
    nl_socket_free(sandbox);
    sandbox = nl_socket_alloc();
    assert_int_equal(nl_connect(sandbox, NETLINK_ROUTE), 0);
    sandbox_set_up("lo", true);
}

/* "near" and "far", both up. */
static inline void sandbox_add_cable(void)
{
    int r = rtnl_link_veth_add(sandbox, "near", "far", getpid());

    if (r == -NLE_OPNOTSUPP)
        skip();
    assert_int_equal(r, 0);
    sandbox_set_up("near", true);
    sandbox_set_up("far", true);
}

static inline void sandbox_set_address(const char *name, const char *prefix, bool present)
{
    struct rtnl_addr *entry = rtnl_addr_alloc();
    struct nl_addr *local;

    assert_int_equal(nl_addr_parse(prefix, AF_UNSPEC, &local), 0);
    rtnl_addr_set_ifindex(entry, (int)if_nametoindex(name));
    rtnl_addr_set_local(entry, local);
    rtnl_addr_set_flags(entry, IFA_F_NODAD);
    assert_int_equal((present ? rtnl_addr_add : rtnl_addr_delete)(sandbox, entry, 0), 0);
    nl_addr_put(local);
    rtnl_addr_put(entry);
}
