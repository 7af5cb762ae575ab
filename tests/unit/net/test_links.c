#include "tests/unit/net/sandbox.h"

#include "fence/net/links.h"

static sd_event *loop;
static struct links *links;
static struct link_report told;

static void on_change(void *context, const struct link_report *report)
{
    (void)context;
    assert_memory_not_equal(report, &told, sizeof(told));
    told = *report;
}

static void watch(const char *first, const char *second)
{
    struct address_list list = {2, {address_of(first), address_of(second)}};

    assert_true(sd_event_new(&loop) >= 0);
    assert_int_equal(links_new(loop, on_change, NULL, &links, NULL), 0);
    links_watch(links, &list);
    told = *links_report(links);
}

static void expect(unsigned index, const char *interface, bool carrier)
{
    const struct link_state *state = &told.at[index];

    while (strcmp(state->interface, interface) != 0 || state->carrier != carrier)
        assert_true(sd_event_run(loop, 30000000) > 0);
    assert_int_equal(state->configured, interface[0] != '\0');
}

static int tear_down(void **state)
{
    (void)state;
    links_free(TAKE_PTR(links));
    loop = sd_event_unref(loop);
    return 0;
}

static void finds_loopback(void **state)
{
    (void)state;
    watch("127.0.0.1", "2001:db8::dead");
    assert_int_equal(told.count, 2);
    assert_true(told.at[0].configured && told.at[0].carrier && !told.at[1].configured);
    assert_string_equal(told.at[0].interface, "lo");
}

static void follows_addresses_and_carrier(void **state)
{
    (void)state;
    sandbox_enter();
    watch("192.0.2.1", "2001:db8::1");
    sandbox_add_cable();
    sandbox_set_address("near", "192.0.2.1/24", true);
    expect(0, "near", true);
    expect(1, "", false);
    sandbox_set_address("near", "2001:db8::1/64", true);
    expect(1, "near", true);
    sandbox_set_up("far", false);
    expect(0, "near", false);
    sandbox_set_up("far", true);
    expect(0, "near", true);
    sandbox_set_address("near", "192.0.2.1/24", false);
    expect(0, "", false);
}

static void recovers_from_lost_events(void **state)
{
    (void)state;
    sandbox_enter();
    watch("192.0.2.1", "2001:db8::1");
    /* Far more than the socket holds, so the one that matters is dropped. */
    for (unsigned i = 0; i < 4000; i++)
        sandbox_set_address("lo", "198.51.100.1/32", i % 2 == 0);
    sandbox_set_address("lo", "192.0.2.1/32", true);
    expect(0, "lo", true);
    sandbox_set_address("lo", "192.0.2.1/32", false);
    expect(0, "", false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(finds_loopback, tear_down),
        cmocka_unit_test_teardown(follows_addresses_and_carrier, tear_down),
        cmocka_unit_test_teardown(recovers_from_lost_events, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
