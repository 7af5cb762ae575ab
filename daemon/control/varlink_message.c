#include "daemon/control/varlink_message.h"

#include <errno.h>
#include <string.h>

static int load_object(const void *data, size_t size, json_t **root)
{
    json_error_t error = {0};

    if (size == 0)
        return -EBADMSG;
    *root = json_loadb(data, size, JSON_REJECT_DUPLICATES, &error);
    if (!*root && json_error_code(&error) == json_error_out_of_memory)
        return -ENOMEM;
    return json_is_object(*root) ? 0 : -EBADMSG;
}

/* In Varlink, null and absent mean the same. */
static json_t *get_member(const json_t *root, const char *name)
{
    json_t *member = json_object_get(root, name);

    return json_is_null(member) ? NULL : member;
}

static bool get_flag(const json_t *root, const char *name, bool *flag)
{
    const json_t *member = get_member(root, name);

    *flag = json_is_true(member);
    return !member || json_is_boolean(member);
}

static int get_parameters(json_t *root, json_t **parameters)
{
    if (!get_member(root, "parameters") &&
        json_object_set_new(root, "parameters", json_object()) < 0)
        return -ENOMEM;
    *parameters = json_object_get(root, "parameters");
    return json_is_object(*parameters) ? 0 : -EBADMSG;
}

/* A name with a dot is a vendor's extension, to be ignored. */
static bool has_unknown_member(json_t *root)
{
    const char *name;
    json_t *member;

    json_object_foreach(root, name, member) {
        if (strcmp(name, "method") != 0 && strcmp(name, "parameters") != 0 &&
            strcmp(name, "more") != 0 && strcmp(name, "oneway") != 0 &&
            strcmp(name, "upgrade") != 0 && !strchr(name, '.'))
            return true;
    }
    return false;
}

static int read_request(struct varlink_request *request)
{
    json_t *root = request->root;

    request->method = json_string_value(json_object_get(root, "method"));
    if (!request->method || has_unknown_member(root) || !get_flag(root, "more", &request->more) ||
        !get_flag(root, "oneway", &request->oneway) ||
        !get_flag(root, "upgrade", &request->upgrade) ||
        request->more + request->oneway + request->upgrade > 1)
        return -EBADMSG;
    return get_parameters(root, &request->parameters);
}

int varlink_request_parse(const void *data, size_t size, struct varlink_request *request)
{
    *request = (struct varlink_request){0};

    int r = load_object(data, size, &request->root);
    if (r == 0)
        r = read_request(request);
    if (r < 0)
        varlink_request_clear(request);
    return r;
}

static int read_response(struct varlink_response *response)
{
    const json_t *error = get_member(response->root, "error");

    response->error = json_string_value(error);
    if (!get_flag(response->root, "continues", &response->continues) ||
        (error && (!response->error || response->continues)))
        return -EBADMSG;
    return get_parameters(response->root, &response->parameters);
}

int varlink_response_parse(const void *data, size_t size, struct varlink_response *response)
{
    *response = (struct varlink_response){0};

    int r = load_object(data, size, &response->root);
    if (r == 0)
        r = read_response(response);
    if (r < 0)
        varlink_response_clear(response);
    return r;
}

void varlink_request_clear(struct varlink_request *request)
{
    json_decref(request->root);
    *request = (struct varlink_request){0};
}

void varlink_response_clear(struct varlink_response *response)
{
    json_decref(response->root);
    *response = (struct varlink_response){0};
}

static int write_piece(const char *piece, size_t size, void *context)
{
    struct writer *out = context;

    write_bytes(out, piece, size);
    return out->failed ? -1 : 0;
}

/* flag is the name of a member to set to true, or NULL. */
static void write_message(struct writer *out, const char *key, const char *name, json_t *parameters,
                          const char *flag)
{
    json_auto_t *root = json_object();

    if (!root || (name && json_object_set_new(root, key, json_string(name)) < 0) ||
        (parameters && !json_is_object(parameters)) ||
        json_object_set_new(root, "parameters",
                            parameters ? json_incref(parameters) : json_object()) < 0 ||
        (flag && json_object_set_new(root, flag, json_true()) < 0) ||
        json_dump_callback(root, write_piece, out, JSON_COMPACT) < 0)
        out->failed = true;
    write_u8(out, 0);
}

void varlink_request_write(struct writer *out, const char *method, json_t *parameters, bool more)
{
    write_message(out, "method", method, parameters, more ? "more" : NULL);
}

void varlink_response_write(struct writer *out, const char *error, json_t *parameters,
                            bool continues)
{
    write_message(out, "error", error, parameters, continues ? "continues" : NULL);
}

bool varlink_inbox_has_message(struct varlink_inbox *inbox)
{
    size_t unscanned = inbox->bytes.size - inbox->scanned;

    if (unscanned > 0)
        inbox->scanned += strnlen((const char *)inbox->bytes.data + inbox->scanned, unscanned);
    return inbox->scanned < inbox->bytes.size;
}

void varlink_inbox_drop_message(struct varlink_inbox *inbox)
{
    size_t used = inbox->scanned + 1;

    if (used >= inbox->bytes.size) {
        varlink_inbox_clear(inbox);
        return;
    }
    inbox->bytes.size -= used;
    inbox->scanned = 0;
    memmove(inbox->bytes.data, inbox->bytes.data + used, inbox->bytes.size);
}

void varlink_inbox_clear(struct varlink_inbox *inbox)
{
    writer_clear(&inbox->bytes);
    inbox->scanned = 0;
}
