/* The kernel has two kinds of way down. SysRq b and c act at once, in the calling thread. reboot(2)
 * and SysRq o are orderly: they run the reboot notifiers, at which many watchdog drivers stop, and
 * then shut down every device, which can hang on a dead SAN while all processes run on.
 *
 * So the immediate ways come first, and every other process is stopped before an orderly one.
 * reboot(2) comes last because this thread may never return from it. */

#include "fence/method/self_fence.h"

#include <errno.h>
#include <string.h>

#include "base/bytes.h"
#include "fence/method/machine.h"

#define SYSRQ_PATH "/proc/sysrq-trigger"
#define KMSG_PATH "/dev/kmsg"
#define MAX_REASON 200 /* a slow serial console takes a millisecond for each byte */

int self_fencer_prepare(struct self_fencer *fencer, struct error *error)
{
    *fencer =
        (struct self_fencer){.whole_machine = machine_is_whole(), .sysrq_fd = -1, .kmsg_fd = -1};
    /* In a container both files would be the host's. */
    if (!fencer->whole_machine)
        return 0;

    int kmsg = machine_open(KMSG_PATH);
    int sysrq = machine_open(SYSRQ_PATH);
    fencer->kmsg_fd = MAX(kmsg, -1);
    fencer->sysrq_fd = MAX(sysrq, -1);
    if (sysrq < 0)
        return error_set(error, sysrq,
                         "cannot open " SYSRQ_PATH ": %s; a self-fence will use reboot(2), which "
                         "can hang on failed storage and leaves no crash dump",
                         strerror(-sysrq));
    return 0;
}

void self_fencer_close(struct self_fencer *fencer)
{
    if (fencer->sysrq_fd >= 0)
        machine_close(TAKE_FD(fencer->sysrq_fd));
    if (fencer->kmsg_fd >= 0)
        machine_close(TAKE_FD(fencer->kmsg_fd));
}

static void say_last_words(const struct self_fencer *fencer, const char *reason)
{
    static const char opening[] = "<2>fenced: fencing this node: ";
    char buffer[sizeof(opening) + MAX_REASON];
    struct writer line = writer_fixed(buffer, sizeof(buffer));

    if (fencer->kmsg_fd < 0)
        return;
    write_bytes(&line, opening, sizeof(opening) - 1);
    write_bytes(&line, reason, strnlen(reason, MAX_REASON));
    write_u8(&line, '\n');
    machine_write(fencer->kmsg_fd, buffer, line.size);
}

/* Success says little: a key that the kernel does not know is ignored. */
static bool press(const struct self_fencer *fencer, char key)
{
    return fencer->sysrq_fd >= 0 && machine_write(fencer->sysrq_fd, &key, 1) == 0;
}

static void try_whole_machine(const struct self_fencer *fencer, enum self_fence_method method,
                              uint64_t patience_ns)
{
    switch (method) {
    case SELF_FENCE_BY_POWEROFF:
        machine_stop_processes();
        /* It is left to a workqueue, so this thread is free to give up on it. */
        if (press(fencer, 'o'))
            machine_sleep(patience_ns);
        press(fencer, 'b');
        return;
    case SELF_FENCE_BY_CRASH:
        press(fencer, 'c');
        break;
    case SELF_FENCE_BY_REBOOT:
        break;
    }
    press(fencer, 'b');
    machine_stop_processes();
}

int self_fence(const struct self_fencer *fencer, enum self_fence_method method, const char *reason,
               uint64_t patience_ns)
{
    if (fencer->whole_machine) {
        say_last_words(fencer, reason ? reason : "no reason given");
        try_whole_machine(fencer, method, patience_ns);
    }
    if (method == SELF_FENCE_BY_POWEROFF)
        machine_reboot(true);

    int r = machine_reboot(false);
    return r < 0 ? r : -EIO;
}
