/* Masking /proc once is not enough. systemd mounts a fresh procfs for every unit with hardening
 * such as ProtectKernelLogs=, and that one would show the host's sysrq-trigger, sysctls and boot
 * id. So each new mount in a node waits for a verdict from outside, through seccomp.
 *
 * This guards against accidents. Root in a node can get out if it tries. */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "base/util.h"
#include "tests/lab/node/node.h"

#define CHANGES_OLD_MOUNT \
    (MS_BIND | MS_REMOUNT | MS_MOVE | MS_SHARED | MS_PRIVATE | MS_SLAVE | MS_UNBINDABLE)

static scmp_filter_ctx filter_new(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

    if (!filter)
        errx(NODE_FAILED, "cannot make a seccomp filter");
    /* The node's own setuid programs must still work. */
    MUST(seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 0));
    return filter;
}

int confine_watch_mounts(void)
{
    scmp_filter_ctx filter = filter_new();

    MUST(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(mount), 1,
                          SCMP_A3(SCMP_CMP_MASKED_EQ, CHANGES_OLD_MOUNT, 0)));
    MUST(seccomp_load(filter));
    int listener = MUST(seccomp_notify_fd(filter));
    seccomp_release(filter);
    return listener;
}

static int read_string(pid_t pid, uint64_t address, char *text, size_t size)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/mem", pid);
    CLEANUP(closep) int memory = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = memory < 0 ? -1 : pread(memory, text, size, (off_t)address);
    return got > 0 && memchr(text, '\0', (size_t)got) ? 0 : -EFAULT;
}

static void judge_mount(const struct seccomp_notif *request, struct seccomp_notif_resp *verdict,
                        pid_t init)
{
    static const char *const harmless[] = {"tmpfs", "ramfs", "devpts", "mqueue", "overlay", "bpf",
                                           "ext2",  "ext3",  "ext4",   "xfs",    "vfat"};
    pid_t caller = (pid_t)request->pid;
    char type[64];
    char target[PATH_MAX];

    *verdict = (struct seccomp_notif_resp){.id = request->id, .error = -EPERM};
    if (read_string(caller, request->data.args[2], type, sizeof(type)) < 0 ||
        read_string(caller, request->data.args[1], target, sizeof(target)) < 0)
        return;
    if (strcmp(type, "proc") == 0)
        verdict->error = mounts_give_proc(init, caller, target);
    for (size_t i = 0; i < ARRAY_SIZE(harmless); i++) {
        if (strcmp(type, harmless[i]) == 0) {
            verdict->error = 0;
            verdict->flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        }
    }
}

void confine_answer_mount(int listener, pid_t init)
{
    struct seccomp_notif *request;
    struct seccomp_notif_resp *verdict;

    MUST(seccomp_notify_alloc(&request, &verdict));
    /* Both calls fail if the caller has been killed meanwhile, which is no matter. */
    if (seccomp_notify_receive(listener, request) == 0) {
        judge_mount(request, verdict, init);
        seccomp_notify_respond(listener, verdict);
    }
    seccomp_notify_free(request, verdict);
}

void confine_self(void)
{
    /* CAP_SYS_BOOT stays: in a PID namespace, reboot(2) ends only that namespace. */
    static const int capabilities[] = {
        CAP_SYS_TIME, CAP_SYS_MODULE, CAP_SYS_RAWIO,     CAP_SYS_PACCT,  CAP_MKNOD,
        CAP_SYSLOG,   CAP_MAC_ADMIN,  CAP_AUDIT_CONTROL, CAP_AUDIT_READ, CAP_AUDIT_WRITE,
    };
    const int calls[] = {
        SCMP_SYS(kexec_load), SCMP_SYS(kexec_file_load), SCMP_SYS(swapon), SCMP_SYS(swapoff),
        SCMP_SYS(syslog),     SCMP_SYS(fsopen),          SCMP_SYS(fspick),
    };
    scmp_filter_ctx filter = filter_new();

    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), calls[i], 0));
    /* Without MS_BIND a remount changes the file system itself, which is the host's. */
    MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(mount), 1,
                          SCMP_A3(SCMP_CMP_MASKED_EQ, MS_REMOUNT | MS_BIND, MS_REMOUNT)));
    MUST(seccomp_load(filter));
    seccomp_release(filter);
    for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++)
        MUST(prctl(PR_CAPBSET_DROP, capabilities[i], 0, 0, 0));
}
