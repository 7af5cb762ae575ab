/* probe STEP...: takes steps on /dev/watchdog and prints the outcome of each. A child then keeps
 * the device as the last step left it. It resets the machine, so it runs only on a bed's node. */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/watchdog.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/util.h"

/* The others, such as WDIOF_PRETIMEOUT, vary with the driver and the kernel's configuration. */
#define COMMON_OPTIONS (WDIOF_SETTIMEOUT | WDIOF_KEEPALIVEPING | WDIOF_MAGICCLOSE)

/* Returns the value that the driver leaves, or -1. */
static int exchange(int fd, unsigned long request, int value)
{
    return ioctl(fd, request, &value) < 0 ? -1 : value;
}

static int order(int fd, unsigned long request, int value)
{
    return ioctl(fd, request, &value);
}

static int open_device(int *fd)
{
    int opened = open("/dev/watchdog", O_WRONLY);

    if (opened < 0)
        return -1;
    *fd = opened;
    return 0;
}

static int take_step(int *fd, const char *step, int number)
{
    struct watchdog_info info;

    if (strcmp(step, "open") == 0)
        return open_device(fd);
    if (strcmp(step, "close") == 0)
        return close(TAKE_FD(*fd));
    if (strcmp(step, "write") == 0)
        return (int)write(*fd, "x", 1);
    if (strcmp(step, "V") == 0)
        return (int)write(*fd, "V", 1);
    if (strcmp(step, "keepalive") == 0)
        return order(*fd, WDIOC_KEEPALIVE, 0);
    if (strcmp(step, "disable") == 0)
        return order(*fd, WDIOC_SETOPTIONS, WDIOS_DISABLECARD);
    if (strcmp(step, "enable") == 0)
        return order(*fd, WDIOC_SETOPTIONS, WDIOS_ENABLECARD);
    if (strcmp(step, "set") == 0)
        return exchange(*fd, WDIOC_SETTIMEOUT, number);
    if (strcmp(step, "get") == 0)
        return exchange(*fd, WDIOC_GETTIMEOUT, 0);
    if (strcmp(step, "left") == 0)
        return exchange(*fd, WDIOC_GETTIMELEFT, 0);
    if (strcmp(step, "status") == 0)
        return ioctl(*fd, WDIOC_GETSTATUS, &number) < 0 ? -1 : number & COMMON_OPTIONS;
    if (strcmp(step, "options") == 0)
        return ioctl(*fd, WDIOC_GETSUPPORT, &info) < 0 ? -1 : (int)(info.options & COMMON_OPTIONS);
    if (strcmp(step, "sleep") == 0)
        return (int)sleep((unsigned)number);
    errx(2, "unknown step %s", step);
}

int main(int argc, char **argv)
{
    int fd = -1;

    if (!getenv("FENCED_BED_NODE"))
        errx(2, "this would reset the machine; only the watchdog comparison runs it");
    for (int i = 1; i < argc; i++) {
        char *number = argv[i];
        const char *step = strsep(&number, "=");
        int result = take_step(&fd, step, number ? (int)strtol(number, NULL, 10) : 0);

        if (result < 0)
            printf("%s:%s\n", step, strerrorname_np(errno));
        else
            printf("%s:%d\n", step, result);
    }
    fflush(stdout);
    pid_t keeper = fork();
    if (keeper == 0)
        pause();
    return keeper < 0;
}
