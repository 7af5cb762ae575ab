#include "tests/unit/net/sandbox.h"

#include <errno.h>
#include <netinet/ip.h>
#include <poll.h>

#include "fence/net/udp.h"

static struct udp *udp;
static uint16_t port;
static struct error error;
static struct datagram batch[UDP_BATCH];
static int missing_family;

int __real_socket(int family, int type, int protocol);

int __wrap_socket(int family, int type, int protocol)
{
    errno = EAFNOSUPPORT;
    return family == missing_family ? -1 : __real_socket(family, type, protocol);
}

static void listen_somewhere(void)
{
    int r = -EADDRINUSE;

    for (port = (uint16_t)(20000 + getpid() % 10000); r == -EADDRINUSE; port += r != 0)
        r = udp_new(port, &udp, &error);
    assert_int_equal(r, 0);
}

static int tear_down(void **state)
{
    (void)state;
    udp_free(TAKE_PTR(udp));
    missing_family = 0;
    return 0;
}

static unsigned await_batch(void)
{
    struct pollfd watches[UDP_MAX_FDS];
    int fds[UDP_MAX_FDS];
    unsigned count = udp_fds(udp, fds);

    for (unsigned i = 0; i < count; i++)
        watches[i] = (struct pollfd){.fd = fds[i], .events = POLLIN};
    assert_true(poll(watches, count, 30000) > 0);
    return udp_receive(udp, batch);
}

static void assert_echoes(const char *text)
{
    struct address self = address_of(text);

    assert_int_equal(udp_send(udp, &self, "beat", 4), 0);
    assert_int_equal(await_batch(), 1);
    assert_int_equal(batch[0].size, 4);
    assert_memory_equal(batch[0].data, "beat", 4);
    assert_memory_equal(&batch[0].from, &self, sizeof(self));
}

static void receives_in_bounded_batches(void **state)
{
    struct address self = address_of("127.0.0.1");
    unsigned total = 0, seen = 0, expected = 0;

    (void)state;
    listen_somewhere();
    assert_int_equal(udp_receive(udp, batch), 0);
    for (; total < 2 * UDP_BATCH + 3; total++) {
        assert_int_equal(udp_send(udp, &self, &total, sizeof(total)), 0);
        expected += total;
    }
    while (total > 0) {
        unsigned count = await_batch();

        assert_in_range(count, 1, UDP_BATCH);
        for (unsigned i = 0; i < count; i++)
            seen += *(unsigned *)batch[i].data;
        total -= count;
    }
    assert_int_equal(seen, expected);
}

static void drops_what_is_too_long(void **state)
{
    static const char payload[UDP_MAX_PAYLOAD + 1];
    struct address self = address_of("127.0.0.1");
    CLEANUP(closep) int fd = socket(AF_INET, SOCK_DGRAM, 0);

    (void)state;
    listen_somewhere();

    struct sockaddr_in to = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    assert_true(sendto(fd, payload, sizeof(payload), 0, (void *)&to, sizeof(to)) > 0);
    assert_int_equal(await_batch(), 0);
    assert_int_equal(udp_counters(udp).oversized, 1);
    assert_int_equal(udp_send(udp, &self, payload, sizeof(payload)), -EMSGSIZE);
    assert_echoes("127.0.0.1");
}

static void explains_a_taken_port(void **state)
{
    struct udp *second;

    (void)state;
    listen_somewhere();
    assert_int_equal(udp_new(port, &second, &error), -EADDRINUSE);
    assert_contains(error.message, "another port");
}

static void does_with_one_family(void **state)
{
    struct address v4 = address_of("127.0.0.1"), v6 = address_of("::1");

    missing_family = AF_INET6;
    listen_somewhere();
    assert_int_equal(udp_send(udp, &v6, "", 0), -EAFNOSUPPORT);
    assert_echoes("127.0.0.1");
    tear_down(state);

    sandbox_enter();
    missing_family = AF_INET;
    listen_somewhere();
    assert_int_equal(udp_send(udp, &v4, "", 0), -EAFNOSUPPORT);
    assert_echoes("::1");
}

static void marks_its_packets(void **state)
{
    struct iphdr header;

    (void)state;
    sandbox_enter();
    listen_somewhere();

    CLEANUP(closep) int tap = socket(AF_INET, SOCK_RAW, IPPROTO_UDP);
    assert_echoes("127.0.0.1");
    assert_int_equal(recv(tap, &header, sizeof(header), MSG_DONTWAIT), sizeof(header));
    assert_int_equal(header.tos, IPTOS_CLASS_CS6);
}

/* Nobody answers ARP or ND on the cable. The neighbour table is shared with the host, so this
 * fills the buffer by sending much to a few addresses. */
static void dead_paths_stop_nothing(void **state)
{
    static const char payload[1200];
    struct address unrouted = address_of("198.51.100.1");

    (void)state;
    sandbox_enter();
    sandbox_add_cable();
    sandbox_set_address("near", "192.0.2.1/24", true);
    sandbox_set_address("near", "2001:db8::1/64", true);
    listen_somewhere();
    for (unsigned beat = 0; beat < 200; beat++) {
        for (uint8_t peer = 2; peer < 66; peer++) {
            struct address v4 = address_of("192.0.2.0"), v6 = address_of("2001:db8::");

            v4.bytes[3] = v6.bytes[15] = peer;
            assert_int_equal(udp_send(udp, &v4, payload, sizeof(payload)), 0);
            assert_int_equal(udp_send(udp, &v6, payload, sizeof(payload)), 0);
        }
        assert_int_equal(udp_send(udp, &unrouted, payload, 1), -ENETUNREACH);
        assert_echoes("127.0.0.1");
        assert_echoes("::1");
    }
    assert_true(udp_counters(udp).senders_renewed > 0);
}

static void icmp_errors_stop_nothing(void **state)
{
    struct address self = address_of("127.0.0.1");
    int fds[UDP_MAX_FDS];

    (void)state;
    sandbox_enter();
    listen_somewhere();
    udp_fds(udp, fds);

    /* With the IPv4 listener gone, each packet is answered by "port unreachable". */
    CLEANUP(closep) int unbound = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    assert_int_equal(dup2(unbound, fds[0]), fds[0]);
    for (unsigned i = 0; i < 10; i++)
        assert_int_equal(udp_send(udp, &self, "beat", 4), 0);
    assert_echoes("::1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(receives_in_bounded_batches, tear_down),
        cmocka_unit_test_teardown(drops_what_is_too_long, tear_down),
        cmocka_unit_test_teardown(explains_a_taken_port, tear_down),
        cmocka_unit_test_teardown(does_with_one_family, tear_down),
        cmocka_unit_test_teardown(marks_its_packets, tear_down),
        cmocka_unit_test_teardown(dead_paths_stop_nothing, tear_down),
        cmocka_unit_test_teardown(icmp_errors_stop_nothing, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
