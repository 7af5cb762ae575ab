#include "daemon/control/order_call.h"

#include <string.h>

#include "base/clock.h"
#include "daemon/config/config.h"
#include "daemon/config/utf8.h"

#define LONGEST_STOP_NS (SECOND_NS * 3600 * 24 * 365)

static const struct {
    const char *method, *action;
} calls[ORDER_KIND_COUNT] = {
    [ORDER_START] = {"Service", "start"},     [ORDER_STOP] = {"Service", "stop"},
    [ORDER_DISABLE] = {"Service", "disable"}, [ORDER_IGNORE] = {"Service", "ignore"},
    [ORDER_CLEAR] = {"Service", "clear"},     [ORDER_FREEZE] = {"Service", "freeze"},
    [ORDER_THAW] = {"Service", "thaw"},       [ORDER_GIVEBACK] = {"Service", "giveback"},
    [ORDER_REMOVE] = {"Service", "remove"},   [ORDER_RELOCATE] = {"Service", "relocate"},
    [ORDER_MIGRATE] = {"Service", "migrate"}, [ORDER_SCALE] = {"Service", "scale"},
    [ORDER_DRAIN_NODE] = {"Node", "drain"},   [ORDER_RESUME_NODE] = {"Node", "resume"},
    [ORDER_FREEZE_NODE] = {"Node", "freeze"}, [ORDER_THAW_NODE] = {"Node", "thaw"},
    [ORDER_DISARM] = {"Disarm", NULL},        [ORDER_ARM] = {"Arm", NULL},
};

const char *order_call_method(enum order_kind kind)
{
    return calls[kind].method;
}

static bool is_for_node(enum order_kind kind)
{
    return strcmp(calls[kind].method, "Node") == 0;
}

static bool is_move(enum order_kind kind)
{
    return kind == ORDER_RELOCATE || kind == ORDER_MIGRATE;
}

static json_t *name_value(const char name[NAME_SIZE])
{
    char copy[NAME_SIZE];

    memcpy(copy, name, NAME_SIZE);
    utf8_repair(copy);
    return json_string(copy);
}

json_t *order_call_parameters(const struct order *order)
{
    const char *action = calls[order->kind].action;

    if (!action)
        return json_object();

    json_t *object = json_pack("{ss so}", "action", action, "name",
                               name_value(is_for_node(order->kind) ? order->node : order->service));
    int r = 0;

    if (is_move(order->kind))
        r = json_object_set_new(object, "node", name_value(order->node));
    else if (order->kind == ORDER_SCALE)
        r = json_object_set_new(object, "instances", json_integer(order->instances));
    else if (order->has_timeout)
        r = json_object_set_new(object, "timeout_s",
                                json_real((double)order->timeout_ns / (double)SECOND_NS));
    if (r < 0)
        json_decref(TAKE_PTR(object));
    return object;
}

static void read_name(struct parameters *parameters, const char *key, char name[NAME_SIZE])
{
    const char *text = parameter_text(parameters, key, NULL);

    if (text[0] && strlen(text) < NAME_SIZE)
        memcpy(name, text, strlen(text) + 1);
    else
        parameter_refuse(parameters, key);
}

static enum order_kind read_kind(const char *method, struct parameters *parameters)
{
    const char *action = NULL;

    for (enum order_kind kind = 0; kind < ORDER_KIND_COUNT; kind++) {
        if (strcmp(calls[kind].method, method) != 0)
            continue;
        if (!calls[kind].action)
            return kind;
        if (!action)
            action = parameter_text(parameters, "action", NULL);
        if (strcmp(calls[kind].action, action) == 0)
            return kind;
    }
    return ORDER_KIND_COUNT;
}

void order_call_read(const char *method, struct parameters *parameters, struct order *order)
{
    enum order_kind kind = read_kind(method, parameters);

    *order = (struct order){.kind = kind};
    if (kind == ORDER_KIND_COUNT) {
        /* Nothing else can be judged without it. */
        *parameters = (struct parameters){.bad = "action"};
        return;
    }
    if (calls[kind].action)
        read_name(parameters, "name", is_for_node(kind) ? order->node : order->service);
    if (is_move(kind))
        read_name(parameters, "node", order->node);
    if (kind == ORDER_SCALE)
        order->instances = (uint32_t)parameter_count(parameters, "instances", CONFIG_MAX_SERVICES);
    order->has_timeout = kind == ORDER_STOP && parameter_given(parameters, "timeout_s");
    if (order->has_timeout)
        order->timeout_ns = parameter_seconds_ns(parameters, "timeout_s", LONGEST_STOP_NS);
}
