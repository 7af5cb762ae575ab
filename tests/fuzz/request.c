/* What a client writes on the control socket, arriving in pieces. */
#include "daemon/control/varlink_message.h"
#include "tests/fuzz/fuzz.h"

static void try_message(const uint8_t *data, size_t size)
{
    struct varlink_request request = {0};
    struct varlink_request again = {0};
    struct varlink_response response = {0};
    struct writer out = {0};

    if (varlink_response_parse(data, size, &response) == 0)
        REQUIRE(json_is_object(response.parameters));
    varlink_response_clear(&response);
    if (varlink_request_parse(data, size, &request) == 0) {
        REQUIRE(request.method && json_is_object(request.parameters));
        varlink_request_write(&out, request.method, request.parameters, request.more);
        REQUIRE(!out.failed && varlink_request_parse(out.data, out.size - 1, &again) == 0);
        REQUIRE(strcmp(request.method, again.method) == 0 && request.more == again.more);
    }
    varlink_request_clear(&request);
    varlink_request_clear(&again);
    writer_clear(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct varlink_inbox inbox = {0};
    size_t piece = size % 61 + 1;

    for (size_t at = 0; at < size; at += piece) {
        write_bytes(&inbox.bytes, data + at, size - at < piece ? size - at : piece);
        while (varlink_inbox_has_message(&inbox)) {
            try_message(inbox.bytes.data, inbox.scanned);
            varlink_inbox_drop_message(&inbox);
        }
    }
    varlink_inbox_clear(&inbox);
    return 0;
}
