/* An event is taken only as a hint to read the links and addresses afresh. So lost events (ENOBUFS)
 * need no case of their own, and a storm of them costs one reading for each pause. */

#include "fence/net/links.h"

#include <errno.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <stdio.h>
#include <string.h>

#define PAUSE_US 20000
#define RETRY_US 1000000
#define ACCURACY_US 1000
#define MAX_EVENTS_AT_ONCE 1024

struct links {
    struct nl_sock *events, *queries;
    struct nl_cache *interfaces, *addresses;
    sd_event_source *reader, *timer;
    struct address_list watched;
    struct link_report report;
    links_changed *changed;
    void *context;
};

static bool is_usable(struct rtnl_addr *entry, const struct address *address)
{
    struct nl_addr *local = rtnl_addr_get_local(entry);
    size_t size = address->family == AF_INET ? 4 : 16;

    return local && nl_addr_get_family(local) == address->family &&
           nl_addr_get_len(local) == size &&
           memcmp(nl_addr_get_binary_addr(local), address->bytes, size) == 0 &&
           !(rtnl_addr_get_flags(entry) & IFA_F_DADFAILED);
}

/* Of several interfaces with the address, one with carrier is preferred. */
static struct link_state look_up(const struct links *links, const struct address *address)
{
    struct link_state state = {0};

    for (struct nl_object *object = nl_cache_get_first(links->addresses); object && !state.carrier;
         object = nl_cache_get_next(object)) {
        struct rtnl_addr *entry = (struct rtnl_addr *)object;

        if (!is_usable(entry, address))
            continue;

        struct rtnl_link *link = rtnl_link_get(links->interfaces, rtnl_addr_get_ifindex(entry));
        if (!link)
            continue;

        const char *name = rtnl_link_get_name(link);
        state = (struct link_state){
            .configured = true,
            .carrier = (rtnl_link_get_flags(link) & IFF_RUNNING) && rtnl_link_get_carrier(link),
        };
        snprintf(state.interface, sizeof(state.interface), "%s", name ? name : "");
        rtnl_link_put(link);
    }
    return state;
}

/* Returns whether it changed. */
static bool update_report(struct links *links)
{
    bool changed = false;

    links->report.count = MIN(links->watched.count, MAX_ADDRESSES);
    for (unsigned i = 0; i < links->report.count; i++) {
        struct link_state now = look_up(links, &links->watched.at[i]);

        changed |= memcmp(&now, &links->report.at[i], sizeof(now)) != 0;
        links->report.at[i] = now;
    }
    return changed;
}

static int connect_socket(struct nl_sock **sock)
{
    *sock = nl_socket_alloc();
    return *sock ? nl_connect(*sock, NETLINK_ROUTE) : -NLE_NOMEM;
}

/* Returns 0 or a libnl error, and then the last reading stands. */
static int read_state(struct links *links)
{
    struct nl_cache *interfaces = NULL, *addresses = NULL;
    int r = links->queries ? 0 : connect_socket(&links->queries);

    if (r == 0)
        r = rtnl_link_alloc_cache(links->queries, AF_UNSPEC, &interfaces);
    if (r == 0)
        r = rtnl_addr_alloc_cache(links->queries, &addresses);
    if (r < 0) {
        nl_cache_free(interfaces);
        /* It may hold the rest of an answer. */
        nl_socket_free(TAKE_PTR(links->queries));
        return r;
    }
    nl_cache_free(links->interfaces);
    nl_cache_free(links->addresses);
    links->interfaces = interfaces;
    links->addresses = addresses;
    return 0;
}

static int read_after(struct links *links, uint64_t delay_us)
{
    int r = sd_event_source_set_time_relative(links->timer, delay_us);

    return r < 0 ? r : sd_event_source_set_enabled(links->timer, SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *source, uint64_t now_us, void *context)
{
    struct links *links = context;

    (void)source;
    (void)now_us;
    if (read_state(links) < 0)
        return read_after(links, RETRY_US);
    if (update_report(links) && links->changed)
        links->changed(links->context, &links->report);
    return 0;
}

static int on_events(sd_event_source *source, int fd, uint32_t events, void *context)
{
    struct links *links = context;

    (void)source;
    (void)events;
    for (unsigned i = 0; i < MAX_EVENTS_AT_ONCE; i++)
        if (recv(fd, NULL, 0, MSG_DONTWAIT | MSG_TRUNC) < 0 && errno != ENOBUFS)
            break;
    if (sd_event_source_get_enabled(links->timer, NULL) <= 0)
        read_after(links, PAUSE_US);
    return 0;
}

static int set_up(struct links *links, sd_event *loop, struct error *error)
{
    /* Subscribing comes first, so that no change falls between it and the reading. */
    int r = connect_socket(&links->events);

    if (r == 0)
        r = nl_socket_add_memberships(links->events, RTNLGRP_LINK, RTNLGRP_IPV4_IFADDR,
                                      RTNLGRP_IPV6_IFADDR, RTNLGRP_NONE);
    if (r == 0)
        r = read_state(links);
    if (r < 0)
        return error_set(error, -EIO, "cannot read network links: %s", nl_geterror(r));

    r = sd_event_add_time(loop, &links->timer, CLOCK_BOOTTIME, 0, ACCURACY_US, on_timer, links);
    if (r >= 0)
        r = sd_event_source_set_enabled(links->timer, SD_EVENT_OFF);
    if (r >= 0)
        r = sd_event_add_io(loop, &links->reader, nl_socket_get_fd(links->events), EPOLLIN,
                            on_events, links);
    return r < 0 ? error_set(error, r, "cannot watch network links: %s", strerror(-r)) : 0;
}

int links_new(sd_event *loop, links_changed *changed, void *context, struct links **links,
              struct error *error)
{
    struct links *made = malloc(sizeof(*made));

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    *made = (struct links){.changed = changed, .context = context};

    int r = set_up(made, loop, error);
    if (r < 0) {
        links_free(made);
        return r;
    }
    *links = made;
    return 0;
}

void links_free(struct links *links)
{
    if (!links)
        return;
    sd_event_source_disable_unref(links->reader);
    sd_event_source_disable_unref(links->timer);
    nl_cache_free(links->interfaces);
    nl_cache_free(links->addresses);
    nl_socket_free(links->events);
    nl_socket_free(links->queries);
    free(links);
}

void links_watch(struct links *links, const struct address_list *addresses)
{
    links->watched = *addresses;
    update_report(links);
}

const struct link_report *links_report(const struct links *links)
{
    return &links->report;
}
