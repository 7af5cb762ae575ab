/* One client. Each event does a bounded piece of work, at most one read and one request, and then
 * returns to the loop. A connection is freed only from its own events, never under a caller who
 * holds its call: dropping one shuts its socket down, which brings such an event about. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/control/varlink_parts.h"

#define READ_SIZE 65536
#define UNPRIVILEGED_PRIORITY SD_EVENT_PRIORITY_IDLE

static void abandon_call(struct varlink_connection *connection)
{
    struct varlink_call *call = &connection->call;

    if (TAKE(call->active, false) && call->gone)
        call->gone(call, call->gone_context);
}

static void discard_output(struct varlink_connection *connection)
{
    writer_clear(&connection->output);
    connection->output_sent = 0;
}

void varlink_connection_free(struct varlink_connection *connection)
{
    abandon_call(connection);
    LIST_REMOVE(connection, link);
    connection->server->counters.connections--;
    sd_event_source_disable_unref(connection->io);
    sd_event_source_disable_unref(connection->timer);
    close(connection->fd);
    varlink_inbox_clear(&connection->inbox);
    discard_output(connection);
    free(connection);
}

/* counter may be NULL. */
static void drop(struct varlink_connection *connection, uint64_t *counter)
{
    if (counter && !connection->dropped)
        (*counter)++;
    connection->dropped = true;
    discard_output(connection);
    shutdown(connection->fd, SHUT_RDWR);
}

static size_t unsent_size(const struct varlink_connection *connection)
{
    return connection->output.size - connection->output_sent;
}

static void flush(struct varlink_connection *connection)
{
    struct writer *output = &connection->output;

    if (unsent_size(connection) == 0)
        return;

    ssize_t count = send(connection->fd, output->data + connection->output_sent,
                         unsent_size(connection), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0) {
        if (errno != EAGAIN && errno != EINTR)
            drop(connection, NULL);
        return;
    }
    connection->output_sent += (size_t)count;
    if (unsent_size(connection) == 0) {
        discard_output(connection);
        connection->timing = false;
    } else if (connection->output_sent > output->size / 2) {
        output->size = unsent_size(connection);
        memmove(output->data, output->data + connection->output_sent, output->size);
        connection->output_sent = 0;
    }
}

static bool is_ready_for_request(const struct varlink_connection *connection)
{
    return !connection->call.active && unsent_size(connection) == 0;
}

static int watch_patience(struct varlink_connection *connection)
{
    bool owes_request = connection->inbox.bytes.size > 0 || !connection->privileged;
    bool waits = unsent_size(connection) > 0 || (!connection->call.active && owes_request);
    int r = 0;

    /* Not from the loop's own "now", which a long handler leaves far behind. */
    if (waits && !connection->timing)
        r = sd_event_source_set_time(connection->timer,
                                     (clock_now_ns() + connection->server->limits.patience_ns) /
                                         MICROSECOND_NS);
    connection->timing = waits;
    if (r < 0)
        return r;
    return sd_event_source_set_enabled(connection->timer, waits ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

/* With work in hand it waits to be writable, which takes its turn among the loop's other sources.
 * A hang-up is reported whatever it waits for. */
static void watch(struct varlink_connection *connection)
{
    uint32_t events = unsent_size(connection) > 0 ? EPOLLOUT : 0;

    if (is_ready_for_request(connection))
        events = varlink_inbox_has_message(&connection->inbox) || connection->input_ended ? EPOLLOUT
                                                                                          : EPOLLIN;
    if (sd_event_source_set_io_events(connection->io, events) < 0 || watch_patience(connection) < 0)
        drop(connection, NULL);
}

static size_t unprivileged_output_size(const struct varlink_server *server)
{
    size_t size = 0;

    for (const struct varlink_connection *connection = LIST_FIRST(&server->connections); connection;
         connection = LIST_NEXT(connection, link))
        if (!connection->privileged)
            size += connection->output.capacity;
    return size;
}

static void queue(struct varlink_connection *connection, const char *error, json_t *parameters,
                  bool continues)
{
    struct varlink_server *server = connection->server;

    if (unsent_size(connection) > server->limits.backlog_size) {
        drop(connection, &server->counters.slow);
        return;
    }
    varlink_response_write(&connection->output, error, parameters, continues);
    if (connection->output.failed) {
        drop(connection, NULL);
        return;
    }
    flush(connection);
    if (!connection->privileged && unsent_size(connection) > 0 &&
        unprivileged_output_size(server) > server->limits.unprivileged_output_size)
        drop(connection, &server->counters.slow);
}

void varlink_connection_reply(struct varlink_connection *connection, const char *error,
                              json_t *parameters, bool continues)
{
    if (!connection->call.oneway && !connection->dropped)
        queue(connection, error, parameters, continues);
    connection->call.active = continues;
    watch(connection);
}

static void receive(struct varlink_connection *connection)
{
    struct varlink_server *server = connection->server;
    struct varlink_inbox *inbox = &connection->inbox;
    size_t limit = connection->privileged ? server->limits.privileged_request_size
                                          : server->limits.unprivileged_request_size;
    char chunk[READ_SIZE];

    /* Never past the limit and a NUL, so that no whole message can be over the limit. */
    size_t room = limit + 1 - inbox->bytes.size;
    ssize_t count = recv(connection->fd, chunk, MIN(sizeof(chunk), room), MSG_DONTWAIT);

    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count > 0)
        write_bytes(&inbox->bytes, chunk, (size_t)count);
    else
        connection->input_ended = true;

    if (inbox->bytes.failed)
        drop(connection, NULL);
    else if (!varlink_inbox_has_message(inbox) &&
             inbox->bytes.size > (connection->input_ended ? 0 : limit))
        drop(connection, &server->counters.malformed);
}

static void serve_request(struct varlink_connection *connection)
{
    CLEANUP(varlink_request_clear) struct varlink_request request = {0};
    int r =
        varlink_request_parse(connection->inbox.bytes.data, connection->inbox.scanned, &request);

    varlink_inbox_drop_message(&connection->inbox);
    connection->timing = false;
    if (r < 0) {
        drop(connection, r == -EBADMSG ? &connection->server->counters.malformed : NULL);
        return;
    }
    /* A client that gave up waiting would not want its order carried out some time later. */
    if (connection->hung_up && !request.oneway)
        return;
    connection->call = (struct varlink_call){
        .connection = connection,
        .active = true,
        .more = request.more,
        .oneway = request.oneway,
    };
    varlink_dispatch(&connection->call, &request);
}

static void advance(struct varlink_connection *connection)
{
    if (connection->hung_up) {
        abandon_call(connection);
        discard_output(connection);
    }
    flush(connection);
    if (connection->dropped || !is_ready_for_request(connection))
        return;
    if (!varlink_inbox_has_message(&connection->inbox) && !connection->input_ended)
        receive(connection);
    if (connection->dropped)
        return;
    if (varlink_inbox_has_message(&connection->inbox))
        serve_request(connection);
    else if (connection->input_ended)
        drop(connection, NULL);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *context)
{
    struct varlink_connection *connection = context;

    (void)source;
    (void)fd;
    connection->hung_up |= (events & (EPOLLHUP | EPOLLERR)) != 0;
    advance(connection);
    if (connection->dropped)
        varlink_connection_free(connection);
    else
        watch(connection);
    return 0;
}

static int on_patience_end(sd_event_source *source, uint64_t now_us, void *context)
{
    struct varlink_connection *connection = context;

    (void)source;
    (void)now_us;
    drop(connection, &connection->server->counters.slow);
    varlink_connection_free(connection);
    return 0;
}

int varlink_connection_new(struct varlink_server *server, int fd, const struct ucred *peer,
                           bool privileged)
{
    struct varlink_connection *connection = malloc(sizeof(*connection));

    if (!connection) {
        close(fd);
        return -ENOMEM;
    }
    *connection = (struct varlink_connection){
        .server = server,
        .fd = fd,
        .peer = *peer,
        .privileged = privileged,
    };
    LIST_INSERT_HEAD(&server->connections, connection, link);
    server->counters.connections++;

    int r = sd_event_add_io(server->loop, &connection->io, fd, EPOLLIN, on_io, connection);
    if (r >= 0 && !privileged)
        r = sd_event_source_set_priority(connection->io, UNPRIVILEGED_PRIORITY);
    if (r >= 0)
        r = sd_event_add_time(server->loop, &connection->timer, CLOCK_BOOTTIME, NEVER, 0,
                              on_patience_end, connection);
    if (r >= 0)
        r = watch_patience(connection);
    if (r < 0)
        varlink_connection_free(connection);
    return MIN(r, 0);
}
