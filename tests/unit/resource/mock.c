#include "tests/unit/resource/mock.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "daemon/resource/runner_parts.h"

#define MUST(call) assert_true((call) >= 0)

static void append(char *log, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

static void append(char *log, size_t size, const char *format, ...)
{
    size_t used = strlen(log);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(log + used, size - used, format, arguments);
    va_end(arguments);
}

#define LOG(mock, ...) append((mock)->calls, sizeof((mock)->calls), __VA_ARGS__)

static const char *id_of(const struct mock *mock)
{
    return mock->id ?: mock->name;
}

void mock_set_state(struct mock *mock, const char *active)
{
    CLEANUP(freep) char *path = NULL;

    mock->active = active;
    if (!mock->bus)
        return;
    MUST(sd_bus_path_encode(SYSTEMD_UNIT_PATH, id_of(mock), &path));
    MUST(sd_bus_emit_signal(mock->bus, path, DBUS_PROPERTIES, "PropertiesChanged", "sa{sv}as",
                            SYSTEMD_UNIT, 2, "ActiveState", "s", active, "Job", "(uo)", mock->job,
                            "/", 0));
}

void mock_end_job(struct mock *mock, const char *active, const char *result)
{
    uint32_t job = TAKE(mock->job, 0);
    char path[64];

    snprintf(path, sizeof(path), SYSTEMD_PATH "/job/%u", job);
    mock_set_state(mock, active);
    MUST(sd_bus_emit_signal(mock->bus, SYSTEMD_PATH, SYSTEMD_MANAGER, "JobRemoved", "uoss", job,
                            path, id_of(mock), result));
}

static void queue_job(struct mock *mock, sd_bus_message *call, const char *during,
                      const char *after)
{
    char path[64];

    mock->job = ++mock->last_job;
    snprintf(path, sizeof(path), SYSTEMD_PATH "/job/%u", mock->job);
    MUST(sd_bus_reply_method_return(call, "o", path));
    mock_set_state(mock, during);
    if (!mock->holds_jobs)
        mock_end_job(mock, after, "done");
}

static void collect_strings(struct mock *mock, sd_bus_message *call)
{
    unsigned depth = 0;

    for (;;) {
        const char *text = NULL;
        char type[2] = "";

        if (sd_bus_message_peek_type(call, type, &text) <= 0) {
            if (depth-- == 0)
                return;
            MUST(sd_bus_message_exit_container(call));
        } else if (text) {
            MUST(sd_bus_message_enter_container(call, type[0], text));
            depth++;
        } else if (type[0] == 's') {
            MUST(sd_bus_message_read(call, "s", &text));
            append(mock->transient, sizeof(mock->transient), "%s|", text);
        } else {
            MUST(sd_bus_message_skip(call, type));
        }
    }
}

static void answer_get_all(struct mock *mock, sd_bus_message *call)
{
    CLEANUP(freep) char *name = NULL;
    bool has_cgroup = mock->leftover != 0 || mock->keeps_cgroup;

    assert_int_equal(sd_bus_path_decode(sd_bus_message_get_path(call), SYSTEMD_UNIT_PATH, &name),
                     1);
    snprintf(mock->name, sizeof(mock->name), "%s", name);
    MUST(sd_bus_reply_method_return(
        call, "a{sv}", 11, "Id", "s", id_of(mock), "Names", "as", 1, name, "ActiveState", "s",
        mock->active, "SubState", "s", "sub", "Job", "(uo)", mock->job, "/", "Result", "s",
        mock->result, "ExecMainCode", "i", CLD_EXITED, "ExecMainStatus", "i", 3, "ControlGroup",
        "s", has_cgroup ? "/" : "", "RemainAfterExit", "b", mock->remains_after_exit, "ExecStop",
        "a(sasbttttuii)", 1, "/bin/stop", 1, "stop", 0, UINT64_C(0), mock->stop_began_us,
        UINT64_C(0), UINT64_C(0), 0, CLD_EXITED, mock->stop_command_fails));
}

static void answer_start(struct mock *mock, sd_bus_message *call, bool transient)
{
    if (transient && mock->loaded) {
        MUST(sd_bus_reply_method_errorf(call, SYSTEMD_NAME ".UnitExists", "Unit exists."));
        return;
    }
    collect_strings(mock, call);
    mock->loaded = true;
    queue_job(mock, call, "activating", "active");
}

static void answer_stop(struct mock *mock, sd_bus_message *call)
{
    if (!mock->loaded) {
        MUST(sd_bus_reply_method_errorf(call, SYSTEMD_NAME ".NoSuchUnit", "Unit not loaded."));
        return;
    }
    if (strcmp(mock->active, "active") == 0)
        mock->stop_began_us = runner_now_us();
    queue_job(mock, call, "deactivating", mock->stop_command_fails ? "failed" : "inactive");
}

static void answer_kill(struct mock *mock, sd_bus_message *call)
{
    int signal = 0;

    MUST(sd_bus_message_read(call, "si", NULL, &signal));
    LOG(mock, " %s", signal == SIGKILL ? "KILL" : "TERM");
    MUST(sd_bus_reply_method_return(call, NULL));
    if (mock->fatal_signal == 0 || (signal != SIGKILL && signal != mock->fatal_signal))
        return;
    mock->leftover = 0;
    if (mock->job != 0)
        mock_end_job(mock, "failed", "done");
}

static void answer_manager(struct mock *mock, sd_bus_message *call, const char *member)
{
    const char *name = NULL;

    MUST(sd_bus_message_read(call, "s", &name));
    snprintf(mock->name, sizeof(mock->name), "%s", name);
    if (strncmp(member, "Start", strlen("Start")) == 0) {
        answer_start(mock, call, strcmp(member, "StartTransientUnit") == 0);
    } else if (strcmp(member, "StopUnit") == 0) {
        answer_stop(mock, call);
    } else if (strcmp(member, "KillUnit") == 0) {
        answer_kill(mock, call);
    } else if (strcmp(member, "GetUnitProcesses") == 0) {
        MUST(sd_bus_reply_method_return(call, "a(sus)", mock->leftover != 0, "/", mock->leftover,
                                        "sleep 9"));
    } else {
        assert_string_equal(member, "ResetFailedUnit");
        mock->loaded = false;
        MUST(sd_bus_reply_method_return(call, NULL));
        mock_set_state(mock, "inactive");
    }
}

static int on_call(sd_bus_message *call, void *context, sd_bus_error *error)
{
    struct mock *mock = context;
    const char *member = sd_bus_message_get_member(call);

    (void)error;
    if (sd_bus_message_is_method_call(call, NULL, NULL) <= 0)
        return 0;
    if (strcmp(member, "Subscribe") == 0) {
        MUST(sd_bus_reply_method_return(call, NULL));
        return 1;
    }
    LOG(mock, "%s", member);
    if (mock->silent)
        mock->unanswered++;
    else if (mock->refusal)
        MUST(sd_bus_reply_method_errorf(call, SD_BUS_ERROR_FAILED, "%s", mock->refusal));
    else if (strcmp(member, "GetAll") == 0)
        answer_get_all(mock, call);
    else
        answer_manager(mock, call, member);
    LOG(mock, "\n");
    return 1;
}

void mock_hang_up(struct mock *mock)
{
    mock->bus = sd_bus_close_unref(mock->bus);
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *context)
{
    struct mock *mock = context;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    sd_id128_t id;

    (void)source;
    (void)events;
    MUST(fd);
    mock_hang_up(mock);
    MUST(sd_id128_randomize(&id));
    MUST(sd_bus_new(&mock->bus));
    MUST(sd_bus_set_fd(mock->bus, fd, fd));
    MUST(sd_bus_set_server(mock->bus, 1, id));
    MUST(sd_bus_add_filter(mock->bus, NULL, on_call, mock));
    MUST(sd_bus_start(mock->bus));
    MUST(sd_bus_attach_event(mock->bus, mock->loop, SD_EVENT_PRIORITY_NORMAL));
    return 0;
}

void mock_start(struct mock *mock, sd_event *loop)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    *mock = (struct mock){
        .loop = loop,
        .folder = "/tmp/fenced-mock-XXXXXX",
        .active = "inactive",
        .result = "success",
    };
    assert_non_null(mkdtemp(mock->folder));
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/private", mock->folder);
    snprintf(mock->address, sizeof(mock->address), "unix:path=%s", address.sun_path);
    mock->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    MUST(bind(mock->listener, (struct sockaddr *)&address, sizeof(address)));
    MUST(listen(mock->listener, 8));
    MUST(sd_event_add_io(loop, &mock->accepting, mock->listener, EPOLLIN, on_connection, mock));
}

void mock_stop(struct mock *mock)
{
    mock_hang_up(mock);
    sd_event_source_disable_unref(mock->accepting);
    close(mock->listener);
    unlink(mock->address + strlen("unix:path="));
    MUST(rmdir(mock->folder));
}
