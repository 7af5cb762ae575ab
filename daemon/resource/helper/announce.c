#include "daemon/resource/helper/announce.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/icmp6.h>
#include <netinet/if_ether.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/file.h"

#define HOP_LIMIT 255 /* RFC 4861, 7.1.2: any other is discarded */

/* As a request (RFC 5227, 2.3) and as a reply, since some equipment heeds only one. */
static int send_arp(const struct address *address, int index, const uint8_t *hardware)
{
    CLEANUP(closep) int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_ll all = {.sll_family = AF_PACKET,
                              .sll_protocol = htons(ETH_P_ARP),
                              .sll_ifindex = index,
                              .sll_halen = ETH_ALEN};
    struct ether_arp packet = {
        .ea_hdr = {htons(ARPHRD_ETHER), htons(ETH_P_IP), ETH_ALEN, 4, htons(ARPOP_REQUEST)}};

    memset(all.sll_addr, 0xff, ETH_ALEN);
    memcpy(packet.arp_sha, hardware, ETH_ALEN);
    memcpy(packet.arp_spa, address->bytes, 4);
    memcpy(packet.arp_tpa, address->bytes, 4);
    if (fd < 0 || sendto(fd, &packet, sizeof(packet), 0, (struct sockaddr *)&all, sizeof(all)) < 0)
        return -errno;
    packet.arp_op = htons(ARPOP_REPLY);
    memcpy(packet.arp_tha, hardware, ETH_ALEN);
    if (sendto(fd, &packet, sizeof(packet), 0, (struct sockaddr *)&all, sizeof(all)) < 0)
        return -errno;
    return 0;
}

/* Without the router flag, hosts would drop their routes through this address. */
static bool forwards(const struct interface *interface)
{
    CLEANUP(freep) char *text = NULL;
    char path[96];
    size_t size = 0;

    snprintf(path, sizeof(path), "/proc/sys/net/ipv6/conf/%s/forwarding", interface->name);
    return file_read(path, 16, &text, &size) >= 0 && text[0] != '0';
}

/* RFC 4861, 7.2.6. The kernel fills in the checksum. */
static int send_advertisement(const struct address *address, const struct interface *interface,
                              const uint8_t *hardware)
{
    CLEANUP(closep)
    int fd = socket(AF_INET6, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_ICMPV6);
    struct sockaddr_in6 from = {.sin6_family = AF_INET6,
                                .sin6_scope_id = (uint32_t)interface->index};
    struct sockaddr_in6 all = from;
    struct {
        struct nd_neighbor_advert advertisement;
        struct nd_opt_hdr option;
        uint8_t hardware[ETH_ALEN];
    } packet = {.option = {ND_OPT_TARGET_LINKADDR, 1}};
    int hops = HOP_LIMIT;
    int loop = 0;

    memcpy(&from.sin6_addr, address->bytes, sizeof(from.sin6_addr));
    inet_pton(AF_INET6, "ff02::1", &all.sin6_addr);
    packet.advertisement.nd_na_type = ND_NEIGHBOR_ADVERT;
    packet.advertisement.nd_na_flags_reserved =
        ND_NA_FLAG_OVERRIDE | (forwards(interface) ? ND_NA_FLAG_ROUTER : 0);
    packet.advertisement.nd_na_target = from.sin6_addr;
    memcpy(packet.hardware, hardware, ETH_ALEN);
    if (fd < 0 || setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, &hops, sizeof(hops)) < 0 ||
        setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_LOOP, &loop, sizeof(loop)) < 0 ||
        bind(fd, (struct sockaddr *)&from, sizeof(from)) < 0 ||
        sendto(fd, &packet, sizeof(packet), 0, (struct sockaddr *)&all, sizeof(all)) < 0)
        return -errno;
    return 0;
}

int announce(const struct address *address, const struct interface *interface)
{
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {0};

    memcpy(request.ifr_name, interface->name, sizeof(request.ifr_name));
    if (fd < 0 || ioctl(fd, SIOCGIFHWADDR, &request) < 0)
        return -errno;
    if (request.ifr_hwaddr.sa_family != ARPHRD_ETHER)
        return 0;

    const uint8_t *hardware = (const uint8_t *)request.ifr_hwaddr.sa_data;
    return address->family == AF_INET ? send_arp(address, interface->index, hardware)
                                      : send_advertisement(address, interface, hardware);
}
