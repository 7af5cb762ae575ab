#pragma once

/* Varlink's wire format, with no I/O: JSON objects, each followed by a NUL. */

#include <jansson.h>

#include "base/bytes.h"

#define VARLINK_SERVICE "org.varlink.service"
#define VARLINK_EXPECTED_MORE VARLINK_SERVICE ".ExpectedMore"
#define VARLINK_INTERFACE_NOT_FOUND VARLINK_SERVICE ".InterfaceNotFound"
#define VARLINK_INVALID_PARAMETER VARLINK_SERVICE ".InvalidParameter"
#define VARLINK_METHOD_NOT_FOUND VARLINK_SERVICE ".MethodNotFound"
#define VARLINK_METHOD_NOT_IMPLEMENTED VARLINK_SERVICE ".MethodNotImplemented"
#define VARLINK_PERMISSION_DENIED VARLINK_SERVICE ".PermissionDenied"

/* Both kinds of message own `root`, and their other members point into it. */
struct varlink_request {
    json_t *root;
    const char *method; /* "org.example.Method" */
    json_t *parameters; /* always an object */
    bool more, oneway, upgrade;
};

struct varlink_response {
    json_t *root;
    const char *error;  /* NULL on success */
    json_t *parameters; /* always an object */
    bool continues;
};

/* One message, without its NUL. These return 0, -ENOMEM or -EBADMSG. */
int varlink_request_parse(const void *data, size_t size, struct varlink_request *request);
int varlink_response_parse(const void *data, size_t size, struct varlink_response *response);
void varlink_request_clear(struct varlink_request *request);
void varlink_response_clear(struct varlink_response *response);

/* These append a message and its NUL, or set out->failed. parameters may be NULL. */
void varlink_request_write(struct writer *out, const char *method, json_t *parameters, bool more);
void varlink_response_write(struct writer *out, const char *error, json_t *parameters,
                            bool continues);

/* Cuts a stream into messages. Append what arrives to `bytes`. Zero-initialised, it is empty. */
struct varlink_inbox {
    struct writer bytes;
    size_t scanned; /* so many bytes from the start hold no NUL */
};

/* Whether the first message is whole. If so it is the first `scanned` bytes. */
bool varlink_inbox_has_message(struct varlink_inbox *inbox);
void varlink_inbox_drop_message(struct varlink_inbox *inbox);
void varlink_inbox_clear(struct varlink_inbox *inbox);
