#include <arpa/inet.h>
#include <errno.h>
#include <linux/ip.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/link/inet.h>
#include <stdio.h>
#include <string.h>

#include "daemon/resource/helper/announce.h"
#include "daemon/resource/helper/helper.h"

#define FOR_EVER UINT32_MAX
#define TENTATIVE_PAUSE_US 2000

/* Before each announcement. A switch port that has just come up may drop the first. */
static const useconds_t announcement_pauses_us[] = {0, 200000, 800000, 999999, 999999};

static void put_address(struct nl_addr **address)
{
    nl_addr_put(*address);
}

static void put_entry(struct rtnl_addr **entry)
{
    rtnl_addr_put(*entry);
}

static void put_link(struct rtnl_link **link)
{
    rtnl_link_put(*link);
}

static int look(struct network *network, const struct floating *floating, struct sighting *sighting)
{
    int r = network_read(network);

    if (r == 0)
        *sighting = network_find(network, floating);
    return r;
}

static struct ruling blind(int code)
{
    return ruling_make(RULING_NONE, "cannot read the addresses: %s", nl_geterror(code));
}

static int set_broadcast(struct rtnl_addr *entry, const struct floating *floating)
{
    uint32_t value;

    memcpy(&value, floating->address.bytes, sizeof(value));
    value |= htonl(UINT32_MAX >> floating->prefix);

    CLEANUP(put_address) struct nl_addr *broadcast = nl_addr_build(AF_INET, &value, sizeof(value));
    return broadcast ? rtnl_addr_set_broadcast(entry, broadcast) : -NLE_NOMEM;
}

static int add(struct network *network, const struct floating *floating, int index)
{
    bool is_ipv4 = floating->address.family == AF_INET;
    CLEANUP(put_entry) struct rtnl_addr *entry = rtnl_addr_alloc();
    CLEANUP(put_address)
    struct nl_addr *local =
        nl_addr_build(floating->address.family, floating->address.bytes, is_ipv4 ? 4 : 16);

    if (!entry || !local)
        return -NLE_NOMEM;
    nl_addr_set_prefixlen(local, (int)floating->prefix);
    rtnl_addr_set_ifindex(entry, index);

    int r = rtnl_addr_set_local(entry, local);
    if (r == 0 && is_ipv4 && floating->prefix <= 30)
        r = set_broadcast(entry, floating);
    if (!is_ipv4) {
        /* The fence has ruled out a duplicate. Deprecated, it is not chosen as the source of the
         * node's own connections, which would break when it moves. */
        rtnl_addr_set_flags(entry, IFA_F_NODAD);
        rtnl_addr_set_valid_lifetime(entry, FOR_EVER);
        rtnl_addr_set_preferred_lifetime(entry, 0);
    }
    return r < 0 ? r : rtnl_addr_add(network->socket, entry, NLM_F_EXCL);
}

static void announce_or_warn(const struct floating *floating, const struct interface *interface)
{
    int r = announce(&floating->address, interface);

    if (r < 0)
        fprintf(stderr, "cannot announce the address on %s: %s\n", interface->name, strerror(-r));
}

/* A child does it, so as not to hold up the start. It stays in its unit, which a stop ends first.
 */
static void keep_announcing(struct network *network, const struct floating *floating)
{
    struct sighting sighting;
    pid_t child = fork();

    if (child < 0)
        perror("cannot announce the address");
    if (child != 0)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(announcement_pauses_us); i++) {
        usleep(announcement_pauses_us[i]);
        if (look(network, floating, &sighting) < 0 ||
            sighting_judge(&sighting).kind != RULING_RUNNING)
            break;
        announce_or_warn(floating, &sighting.home);
    }
    _exit(EXIT_SUCCESS);
}

static bool is_tentative(const struct sighting *sighting)
{
    return sighting_judge(sighting).kind == RULING_RUNNING && (sighting->flags & IFA_F_TENTATIVE);
}

static struct ruling start(struct network *network, const struct floating *floating,
                           struct sighting sighting)
{
    if (sighting.holder.index == 0) {
        if (sighting.home.index == 0 && floating->interface[0] != '\0')
            return ruling_make(RULING_ABSENT, "there is no interface %s", floating->interface);
        if (sighting.home.index == 0)
            return ruling_make(RULING_ABSENT, "no interface is in its subnet; name one after it");
        if (!sighting.home.has_link)
            return ruling_make(RULING_FAILED, "%s has no link", sighting.home.name);

        int r = add(network, floating, sighting.home.index);
        if (r < 0)
            return ruling_make(RULING_FAILED, "cannot add it to %s: %s", sighting.home.name,
                               nl_geterror(r));
    }
    /* Even without duplicate detection, nothing can bind to an IPv6 address for a moment. */
    helper_progress("waiting for it to become usable on %s", sighting.home.name);

    int r;
    while ((r = look(network, floating, &sighting)) == 0 && is_tentative(&sighting))
        usleep(TENTATIVE_PAUSE_US);
    if (r < 0)
        return blind(r);

    struct ruling ruling = sighting_judge(&sighting);
    if (ruling.kind == RULING_RUNNING)
        keep_announcing(network, floating);
    return ruling;
}

static bool has_secondaries(const struct network *network, int index)
{
    for (struct nl_object *object = nl_cache_get_first(network->addresses); object;
         object = nl_cache_get_next(object)) {
        struct rtnl_addr *entry = (struct rtnl_addr *)object;

        if (rtnl_addr_get_ifindex(entry) == index && rtnl_addr_get_family(entry) == AF_INET &&
            (rtnl_addr_get_flags(entry) & IFA_F_SECONDARY))
            return true;
    }
    return false;
}

/* Otherwise the kernel removes a subnet's later IPv4 addresses along with its first. */
static int promote_secondaries(const struct network *network, int index)
{
    CLEANUP(put_link) struct rtnl_link *link = rtnl_link_get(network->links, index);
    CLEANUP(put_link) struct rtnl_link *change = rtnl_link_alloc();

    if (!link || !change)
        return -NLE_NOMEM;

    int r = rtnl_link_inet_set_conf(change, IPV4_DEVCONF_PROMOTE_SECONDARIES, 1);
    return r < 0 ? r : rtnl_link_change(network->socket, link, change, 0);
}

static int remove_from(const struct network *network, const struct floating *floating, int index)
{
    for (struct nl_object *object = nl_cache_get_first(network->addresses); object;
         object = nl_cache_get_next(object)) {
        struct rtnl_addr *entry = (struct rtnl_addr *)object;

        if (rtnl_addr_get_ifindex(entry) != index || !floating_is(floating, entry))
            continue;
        if (floating->address.family == AF_INET &&
            !(rtnl_addr_get_flags(entry) & IFA_F_SECONDARY) && has_secondaries(network, index) &&
            promote_secondaries(network, index) < 0)
            fputs("cannot set promote_secondaries, so other addresses may go too\n", stderr);
        return rtnl_addr_delete(network->socket, entry, 0);
    }
    return 0;
}

static struct ruling stop(struct network *network, const struct floating *floating,
                          struct sighting sighting)
{
    while (sighting.holder.index != 0) {
        struct interface holder = sighting.holder;

        helper_progress("removing it from %s", holder.name);

        int removed = remove_from(network, floating, holder.index);
        int r = look(network, floating, &sighting);
        if (r < 0)
            return blind(r);
        if (removed < 0 && sighting.holder.index == holder.index)
            return ruling_make(RULING_FAILED, "cannot remove it from %s: %s", holder.name,
                               nl_geterror(removed));
    }
    return sighting_judge(&sighting);
}

struct ruling address_act(const char *action, char *const *words)
{
    CLEANUP(network_clear) struct network network = {0};
    struct floating floating;
    struct sighting sighting;

    if (!floating_parse(words, &floating))
        return ruling_make(RULING_NONE, "'%s' is not ADDRESS/PREFIX [INTERFACE]", words[0]);

    int r = look(&network, &floating, &sighting);
    if (r < 0)
        return blind(r);
    if (strcmp(action, "start") == 0)
        return start(&network, &floating, sighting);
    if (strcmp(action, "stop") == 0)
        return stop(&network, &floating, sighting);
    if (strcmp(action, "monitor") == 0)
        return sighting_judge(&sighting);
    return ruling_make(RULING_NONE, "an address has no action '%s'", action);
}
