#include "tests/vm/guest/holdings.h"

#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>

static void list_addresses(FILE *list)
{
    struct ifaddrs *all;
    char text[INET6_ADDRSTRLEN];

    if (getifaddrs(&all) < 0)
        err(1, "getifaddrs");
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        const struct sockaddr *address = each->ifa_addr;
        int family = address ? address->sa_family : AF_UNSPEC;

        if (family == AF_INET)
            inet_ntop(family, &((const struct sockaddr_in *)address)->sin_addr, text, sizeof(text));
        else if (family == AF_INET6)
            inet_ntop(family, &((const struct sockaddr_in6 *)address)->sin6_addr, text,
                      sizeof(text));
        else
            continue;
        fprintf(list, "address=%s\n", text);
    }
    freeifaddrs(all);
}

/* Opened each time, since it shows the root that init had when it was opened. */
static void list_mounts(int proc, FILE *list)
{
    FILE *mounts = fdopen(openat(proc, "1/mountinfo", O_RDONLY | O_CLOEXEC), "r");
    char target[4096];

    if (!mounts)
        err(1, "cannot read init's mounts");
    while (fscanf(mounts, "%*s %*s %*s %*s %4095s%*[^\n]", target) == 1)
        fprintf(list, "%s\n", target);
    fclose(mounts);
}

void holdings_list(int proc, FILE *list)
{
    list_addresses(list);
    list_mounts(proc, list);
}

int holdings_watch_addresses(void)
{
    struct sockaddr_nl groups = {.nl_family = AF_NETLINK,
                                 .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);

    if (fd < 0 || bind(fd, (struct sockaddr *)&groups, sizeof(groups)) < 0)
        err(1, "cannot watch the addresses");
    return fd;
}
