#include "daemon/control/order_call.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/util.h"
#include "tests/unit/test.h"

/* The parameter at fault, or "". Quotes are written as apostrophes. */
static const char *fault_of(const char *method, const char *text, struct order *order)
{
    static char fault[NAME_SIZE];
    char json[256];

    snprintf(json, sizeof(json), "%s", text);
    for (char *quote; (quote = strchr(json, '\''));)
        *quote = '"';

    json_t *object = json_loads(json, 0, NULL);
    struct parameters parameters = {.object = object};

    assert_non_null(object);
    order_call_read(method, &parameters, order);
    snprintf(fault, sizeof(fault), "%s", parameters_fault(&parameters) ?: "");
    json_decref(object);
    return fault;
}

static void each_parameter_reaches_the_order(void **state)
{
    struct order order;

    (void)state;
    assert_string_equal(fault_of("Service", "{'action':'stop','name':'db','timeout_s':0}", &order),
                        "");
    assert_true(order.kind == ORDER_STOP && order.has_timeout && order.timeout_ns == 0);
    assert_string_equal(
        fault_of("Service", "{'action':'stop','name':'db','timeout_s':0.3}", &order), "");
    assert_int_equal(order.timeout_ns, 300 * MILLISECOND_NS);
    assert_string_equal(
        fault_of("Service", "{'action':'stop','name':'db','timeout_s':null,'node':null}", &order),
        "");
    assert_false(order.has_timeout);
    assert_string_equal(fault_of("Service", "{'action':'migrate','name':'db','node':'b'}", &order),
                        "");
    assert_int_equal(order.kind, ORDER_MIGRATE);
    assert_string_equal(order.service, "db");
    assert_string_equal(order.node, "b");
    assert_string_equal(fault_of("Service", "{'action':'scale','name':'db','instances':7}", &order),
                        "");
    assert_int_equal(order.instances, 7);
    assert_string_equal(fault_of("Node", "{'action':'freeze','name':'b'}", &order), "");
    assert_int_equal(order.kind, ORDER_FREEZE_NODE);
    assert_string_equal(order.node, "b");
    assert_string_equal(fault_of("Arm", "{}", &order), "");
    assert_int_equal(order.kind, ORDER_ARM);
}

static void a_bad_missing_or_needless_parameter_is_named(void **state)
{
    static const char *const cases[][3] = {
        {"Service", "{'name':'db'}", "action"},
        {"Service", "{'action':'drain','name':'db'}", "action"},
        {"Service", "{'action':'start'}", "name"},
        {"Service", "{'action':'start','name':''}", "name"},
        {"Service", "{'action':'start','name':7}", "name"},
        {"Service", "{'action':'start','name':'db','node':'b'}", "node"},
        {"Service", "{'action':'start','name':'db','timeout_s':1}", "timeout_s"},
        {"Service", "{'action':'stop','name':'db','timeout':1}", "timeout"},
        {"Service", "{'action':'stop','name':'db','timeout_s':-1}", "timeout_s"},
        {"Service", "{'action':'stop','name':'db','timeout_s':1e300}", "timeout_s"},
        {"Service", "{'action':'stop','name':'db','timeout_s':'1'}", "timeout_s"},
        {"Service", "{'action':'relocate','name':'db'}", "node"},
        {"Service", "{'action':'scale','name':'db'}", "instances"},
        {"Service", "{'action':'scale','name':'db','instances':-1}", "instances"},
        {"Service", "{'action':'scale','name':'db','instances':1.5}", "instances"},
        {"Service", "{'action':'scale','name':'db','instances':4294967297}", "instances"},
        {"Node",
         "{'action':'drain','name':'"
         "0123456789012345678901234567890123456789012345678901234567890123'}",
         "name"},
        {"Disarm", "{'name':'b'}", "name"},
    };
    struct order order;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(fault_of(cases[i][0], cases[i][1], &order), cases[i][2]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_parameter_reaches_the_order),
        cmocka_unit_test(a_bad_missing_or_needless_parameter_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
