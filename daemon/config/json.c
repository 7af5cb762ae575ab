#include "daemon/config/json.h"

#include <arpa/inet.h>

#include "daemon/config/sections.h"

/* Each of these takes both references and passes a NULL on, so only the last result is tested. */
static json_t *append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *put_text(json_t *object, const char *key, const char *text)
{
    return put(object, key, text ? json_string(text) : json_null());
}

static json_t *put_number(json_t *object, const char *key, uint64_t number)
{
    return put(object, key, json_integer((json_int_t)number));
}

static json_t *put_capacity(json_t *object, unsigned cpus, uint64_t memory_bytes)
{
    return put_number(put_number(object, "cpus", cpus), "memory_bytes", memory_bytes);
}

static json_t *cluster_to_json(const struct config *config)
{
    json_t *out = put_text(json_object(), "name", config->name);

    out = put_number(out, "timeout_ns", config->timeout_ns);
    out = put_number(out, "margin_ns", config->margin_ns);
    out = put_number(out, "watchdog_timeout_ns", config->watchdog_timeout_ns);
    out = put_number(out, "rejoin_grace_ns", config->rejoin_grace_ns);
    out = put_number(out, "max_beats_per_second", config->max_beats_per_second);
    out = put_number(out, "max_nodes", config->max_nodes);
    out = put_number(out, "port", config->port);
    out = put_text(out, "self_fence", self_fence_name(config->self_fence));
    out = put(out, "always_armed", json_boolean(config->always_armed));
    out = put_text(out, "placement", placement_name(config->placement));
    out = put_text(out, "on_partition", on_partition_choices.supported[0]);
    return put_text(out, "on_shutdown", on_shutdown_choices.supported[0]);
}

static json_t *node_to_json(const struct config_node *node)
{
    json_t *addresses = json_array();

    for (unsigned i = 0; i < node->addresses.count; i++) {
        const struct address *address = &node->addresses.at[i];
        char text[INET6_ADDRSTRLEN];

        addresses = append(
            addresses, json_string(inet_ntop(address->family, address->bytes, text, sizeof(text))));
    }
    return put_capacity(put(json_object(), "addresses", addresses), node->cpus, node->memory_bytes);
}

static json_t *resource_to_json(const struct config_resource *resource)
{
    if (resource->kind == RESOURCE_UNIT)
        return put_text(json_object(), "unit", resource->text);

    json_t *words = json_array();
    for (char **word = resource->argv; *word; word++)
        words = append(words, json_string(*word));
    return put(json_object(), "command", words);
}

static json_t *service_to_json(const struct config *config, const struct config_service *service)
{
    json_t *out = put_text(json_object(), "state", target_name(service->target));
    json_t *resources = json_array();

    out = put_text(out, "node", service->node < 0 ? NULL : config->nodes[service->node].name);
    out = put_text(out, "placement", placement_name(service->placement));
    out = put_text(out, "proof", proof_choices.supported[0]);
    out = put_number(out, "max_restart", service->max_restart);
    out = put_number(out, "max_relocate", service->max_relocate);
    out = put_number(out, "start_timeout_ns", service->start_timeout_ns);
    out = put_number(out, "stop_timeout_ns", service->stop_timeout_ns);
    out = put_capacity(out, service->cpus, service->memory_bytes);
    for (size_t i = 0; i < service->resource_count; i++)
        resources = append(resources, resource_to_json(&service->resources[i]));
    return put(out, "resources", resources);
}

json_t *config_to_json(const struct config *config)
{
    json_t *out = put(json_object(), "cluster", cluster_to_json(config));
    json_t *stores = json_object();
    json_t *nodes = json_object();
    json_t *services = json_object();

    for (unsigned i = 0; i < config->store_count; i++)
        stores = put(stores, config->stores[i].name,
                     put_text(json_object(), "path", config->stores[i].path));
    for (unsigned i = 0; i < config->node_count; i++)
        nodes = put(nodes, config->nodes[i].name, node_to_json(&config->nodes[i]));
    for (size_t i = 0; i < config->service_count; i++)
        services =
            put(services, config->services[i].name, service_to_json(config, &config->services[i]));
    return put(put(put(out, "stores", stores), "nodes", nodes), "services", services);
}
