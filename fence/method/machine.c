#include "fence/method/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

#define FIRST_PID_NAMESPACE_INODE 0xEFFFFFFCU /* the kernel's PROC_PID_INIT_INO */

bool machine_is_whole(void)
{
    struct stat status;

    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == FIRST_PID_NAMESPACE_INODE;
}

int machine_open(const char *path)
{
    int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);

    return fd < 0 ? -errno : fd;
}

void machine_close(int fd)
{
    close(fd);
}

int machine_write(int fd, const char *text, size_t size)
{
    return write(fd, text, size) < 0 ? -errno : 0;
}

void machine_stop_processes(void)
{
    kill(-1, SIGSTOP);
}

void machine_sleep(uint64_t duration_ns)
{
    struct timespec left = {.tv_sec = (time_t)(duration_ns / SECOND_NS),
                            .tv_nsec = (long)(duration_ns % SECOND_NS)};

    while (clock_nanosleep(CLOCK_BOOTTIME, 0, &left, &left) == EINTR)
        continue;
}

int machine_reboot(bool power_off)
{
    return reboot(power_off ? RB_POWER_OFF : RB_AUTOBOOT) < 0 ? -errno : 0;
}
