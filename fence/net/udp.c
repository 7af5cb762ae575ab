/* A packet that waits for ARP, for neighbour discovery or in a stuck interface's queue is charged
 * to the socket that sent it. Enough of them fill its buffer, and then nothing can be sent on any
 * path. So sending has sockets of its own, and a full one is replaced: the kernel keeps the old one
 * until its packets have left or been dropped, and bounds those for each neighbour and queue.
 *
 * No socket is connected or asks for IP_RECVERR, so none is told of ICMP errors. */

#include "fence/net/udp.h"

#include <errno.h>
#include <linux/pkt_sched.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#define BUFFER_BYTES (4 * 1024 * 1024) /* asked for; the kernel grants up to its limit */

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct channel {
    int family, listen_fd, send_fd;
};

struct udp {
    uint16_t port;
    unsigned channel_count, turn;
    struct channel channels[UDP_MAX_FDS];
    struct udp_counters counters;
    uint8_t payloads[UDP_BATCH][UDP_MAX_PAYLOAD];
};

static socklen_t to_socket_address(const struct address *address, uint16_t port,
                                   union socket_address *out)
{
    if (address->family == AF_INET) {
        out->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&out->v4.sin_addr, address->bytes, sizeof(out->v4.sin_addr));
        return sizeof(out->v4);
    }
    out->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&out->v6.sin6_addr, address->bytes, sizeof(out->v6.sin6_addr));
    return sizeof(out->v6);
}

static struct address from_socket_address(const union socket_address *from)
{
    struct address address = {.family = from->any.sa_family};

    if (address.family == AF_INET)
        memcpy(address.bytes, &from->v4.sin_addr, sizeof(from->v4.sin_addr));
    else
        memcpy(address.bytes, &from->v6.sin6_addr, sizeof(from->v6.sin6_addr));
    return address;
}

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value));
}

static int new_socket(int family)
{
    return socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* It works without any of the options, so their failures are let pass. */
static int open_sender(int family)
{
    int fd = new_socket(family);

    if (fd < 0)
        return -errno;
    if (family == AF_INET) {
        set_option(fd, IPPROTO_IP, IP_TOS, IPTOS_CLASS_CS6);
        set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DONT);
    } else {
        set_option(fd, IPPROTO_IPV6, IPV6_TCLASS, IPTOS_CLASS_CS6);
    }
    /* After IP_TOS, which overwrites it. */
    set_option(fd, SOL_SOCKET, SO_PRIORITY, TC_PRIO_INTERACTIVE);
    set_option(fd, SOL_SOCKET, SO_SNDBUF, BUFFER_BYTES);
    set_option(fd, SOL_SOCKET, SO_RCVBUF, 0);
    return fd;
}

static int add_channel(struct udp *udp, int family)
{
    union socket_address wildcard;
    socklen_t size = to_socket_address(&(struct address){.family = family}, udp->port, &wildcard);
    CLEANUP(closep) int fd = new_socket(family);

    if (fd < 0 || (family == AF_INET6 && set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1) < 0) ||
        bind(fd, &wildcard.any, size) < 0)
        return -errno;
    if (set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES) < 0)
        set_option(fd, SOL_SOCKET, SO_RCVBUF, BUFFER_BYTES);

    int sender = open_sender(family);
    if (sender < 0)
        return sender;
    udp->channels[udp->channel_count++] = (struct channel){family, TAKE_FD(fd), sender};
    return 0;
}

static bool is_unavailable(int code)
{
    return code == -EAFNOSUPPORT || code == -EPROTONOSUPPORT || code == -EADDRNOTAVAIL;
}

int udp_new(uint16_t port, struct udp **udp, struct error *error)
{
    struct udp *made = malloc(sizeof(*made));

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    /* Touches every page now, so that receiving faults none in. */
    explicit_bzero(made, sizeof(*made));
    made->port = port;

    int r = add_channel(made, AF_INET);
    if (r == 0 || is_unavailable(r))
        r = add_channel(made, AF_INET6);
    if (r < 0 && !(is_unavailable(r) && made->channel_count > 0)) {
        udp_free(made);
        return error_set(error, r, "cannot listen on UDP port %u: %s%s", port, strerror(-r),
                         r == -EADDRINUSE ? "; stop what uses it, or set another port" : "");
    }
    *udp = made;
    return 0;
}

void udp_free(struct udp *udp)
{
    for (unsigned i = 0; udp && i < udp->channel_count; i++) {
        close(udp->channels[i].listen_fd);
        close(udp->channels[i].send_fd);
    }
    free(udp);
}

unsigned udp_fds(const struct udp *udp, int fds[UDP_MAX_FDS])
{
    for (unsigned i = 0; i < udp->channel_count; i++)
        fds[i] = udp->channels[i].listen_fd;
    return udp->channel_count;
}

static int send_on(struct udp *udp, struct channel *channel, const struct address *to,
                   const void *data, size_t size)
{
    union socket_address target;
    socklen_t target_size = to_socket_address(to, udp->port, &target);

    if (sendto(channel->send_fd, data, size, 0, &target.any, target_size) >= 0)
        return 0;
    if (errno != EAGAIN && errno != ENOBUFS)
        return -errno;

    int fresh = open_sender(channel->family);
    if (fresh < 0)
        return fresh;
    close(channel->send_fd);
    channel->send_fd = fresh;
    udp->counters.senders_renewed++;
    return sendto(fresh, data, size, 0, &target.any, target_size) < 0 ? -errno : 0;
}

int udp_send(struct udp *udp, const struct address *to, const void *data, size_t size)
{
    int r = -EAFNOSUPPORT;

    for (unsigned i = 0; i < udp->channel_count; i++)
        if (udp->channels[i].family == to->family)
            r = size > UDP_MAX_PAYLOAD ? -EMSGSIZE
                                       : send_on(udp, &udp->channels[i], to, data, size);
    if (r == 0)
        udp->counters.sent++;
    else
        udp->counters.send_failures++;
    return r;
}

/* Fills the payloads from *used on, and returns how many datagrams it added. */
static unsigned receive_on(struct udp *udp, int fd, unsigned *used, struct datagram *datagrams)
{
    union socket_address senders[UDP_BATCH];
    struct mmsghdr messages[UDP_BATCH];
    struct iovec vectors[UDP_BATCH];
    unsigned room = UDP_BATCH - *used, count = 0;

    for (unsigned i = 0; i < room; i++) {
        vectors[i] = (struct iovec){udp->payloads[*used + i], UDP_MAX_PAYLOAD};
        messages[i].msg_hdr = (struct msghdr){.msg_name = &senders[i],
                                              .msg_namelen = sizeof(senders[i]),
                                              .msg_iov = &vectors[i],
                                              .msg_iovlen = 1};
    }

    int taken = recvmmsg(fd, messages, room, 0, NULL);
    for (unsigned i = 0; i < room && (int)i < taken; i++) {
        ++*used;
        if (messages[i].msg_hdr.msg_flags & MSG_TRUNC)
            udp->counters.oversized++;
        else
            datagrams[count++] = (struct datagram){from_socket_address(&senders[i]),
                                                   vectors[i].iov_base, messages[i].msg_len};
    }
    return count;
}

unsigned udp_receive(struct udp *udp, struct datagram datagrams[UDP_BATCH])
{
    unsigned used = 0, count = 0;

    /* They take turns to go first, so that a flood on one does not starve the other. */
    udp->turn++;
    for (unsigned i = 0; i < udp->channel_count && used < UDP_BATCH; i++) {
        int fd = udp->channels[(udp->turn + i) % udp->channel_count].listen_fd;

        count += receive_on(udp, fd, &used, datagrams + count);
    }
    udp->counters.received += count;
    return count;
}

struct udp_counters udp_counters(const struct udp *udp)
{
    return udp->counters;
}
