#include "daemon/journal.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "daemon/control/event_kinds.h"
#include "daemon/privileges.h"

#define RECORD_SIZE 4096
#define MAX_FIELDS 9
#define QUEUE_BYTES (4 << 20)
#define FLUSH_MS 200

/* A record on the queue is its fields, each with a NUL after it. The message comes first. */
struct journal {
    int queue[2];
    bool to_stderr;
    unsigned dropped;
    atomic_uint unwritten;
};

static void *write_records(void *argument)
{
    struct journal *journal = argument;
    char record[RECORD_SIZE];
    ssize_t size;

    pthread_setname_np(pthread_self(), "fenced-journal");
    while ((size = TEMP_FAILURE_RETRY(recv(journal->queue[0], record, sizeof(record), 0))) > 0) {
        struct iovec fields[MAX_FIELDS];
        int count = 0;

        for (char *field = record; field < record + size && count < MAX_FIELDS;) {
            fields[count] = (struct iovec){field, strlen(field)};
            field += fields[count++].iov_len + 1;
        }
        if (journal->to_stderr)
            fprintf(stderr, "%s\n", record + strlen("MESSAGE="));
        else
            sd_journal_sendv(fields, count);
        journal->unwritten--;
    }
    return NULL;
}

int journal_new(struct journal **made)
{
    CLEANUP(freep) struct journal *journal = calloc(1, sizeof(*journal));
    int size = QUEUE_BYTES;
    pthread_t thread;

    if (!journal)
        return -ENOMEM;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, journal->queue) < 0)
        return -errno;
    if (setsockopt(journal->queue[1], SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)) < 0)
        setsockopt(journal->queue[1], SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
    journal->to_stderr = !getenv("JOURNAL_STREAM");

    int r = privileges_start_thread(&thread, write_records, journal);
    if (r == 0)
        *made = TAKE_PTR(journal);
    return r;
}

void journal_flush(struct journal *journal)
{
    for (unsigned waited_ms = 0; journal->unwritten > 0 && waited_ms < FLUSH_MS; waited_ms++)
        usleep(1000);
}

static void add_field(char *record, size_t *size, const char *name, const char *value)
{
    size_t room = RECORD_SIZE - *size;
    int length = value ? snprintf(record + *size, room, "%s=%s", name, value) : -1;

    if (length >= 0 && (size_t)length < room)
        *size += (size_t)length + 1;
}

static bool enqueue(struct journal *journal, const struct notice *notice)
{
    const struct event_kind *kind = event_kind_find(notice->id);
    char record[RECORD_SIZE];
    char priority[] = {(char)('0' + notice->priority), '\0'};
    size_t size = 0;

    add_field(record, &size, "MESSAGE", notice->message);
    add_field(record, &size, "MESSAGE_ID", kind ? kind->message_id : NULL);
    add_field(record, &size, "PRIORITY", priority);
    add_field(record, &size, "SYSLOG_IDENTIFIER", "fenced");
    add_field(record, &size, "FENCED_EVENT", notice->id);
    add_field(record, &size, "FENCED_NODE", notice->node);
    add_field(record, &size, "FENCED_SERVICE", notice->service);
    add_field(record, &size, "FENCED_STORE", notice->store);
    add_field(record, &size, "FENCED_RESOURCE", notice->resource);

    journal->unwritten++;
    if (send(journal->queue[1], record, size, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
        return true;
    journal->unwritten--;
    return false;
}

static void emit(void *context, const struct notice *notice)
{
    struct journal *journal = context;
    char message[80];

    if (journal->dropped > 0) {
        snprintf(message, sizeof(message), "%u messages were dropped while the journal was stalled",
                 journal->dropped);
        if (enqueue(journal, &(struct notice){"messages-dropped", LOG_WARNING, .message = message}))
            journal->dropped = 0;
    }
    journal->dropped += !enqueue(journal, notice);
}

struct notice_sink journal_sink(struct journal *journal)
{
    return (struct notice_sink){emit, journal};
}
