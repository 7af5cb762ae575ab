#pragma once

/* A watchdog that behaves as the kernel's watchdog_dev.c does, as pure state. It errs towards
 * petting: an open pets even a device that is running already, as drivers outside that core do. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fake_watchdog {
    const char *identity;
    unsigned options;  /* WDIOF_ bits */
    unsigned step_s;   /* timeouts are rounded up to a multiple of it */
    unsigned lateness; /* it fires after this many timeouts */
    bool nowayout, no_ioctl;

    unsigned timeout_s;
    bool open, may_release, pinged;
    uint64_t fires_at_ns; /* NEVER while it is stopped */
};

/* As at power-on, with no quirk. */
void fake_watchdog_init(struct fake_watchdog *watchdog);

/* These return 0 or -errno. */
int fake_watchdog_add_quirk(struct fake_watchdog *watchdog, const char *quirk);
int fake_watchdog_open(struct fake_watchdog *watchdog, uint64_t now_ns);
/* argument has room for _IOC_SIZE(command) bytes, and is read and written as the kernel would. */
int fake_watchdog_ioctl(struct fake_watchdog *watchdog, unsigned command, void *argument,
                        uint64_t now_ns);

void fake_watchdog_write(struct fake_watchdog *watchdog, const char *data, size_t size,
                         uint64_t now_ns);
void fake_watchdog_release(struct fake_watchdog *watchdog, uint64_t now_ns);
