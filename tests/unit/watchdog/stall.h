#pragma once

/* The guard is as punctual as the kernel's timers, and on a virtual machine one CPU's timers can
 * lag while another CPU runs. So these tests keep to one CPU, and end a stall with a timer of that
 * CPU, which cannot fire before the guard's. */

#include <sched.h>
#include <time.h>

#include "base/clock.h"

static inline int stay_on_one_cpu(void **state)
{
    cpu_set_t cpus;

    (void)state;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    return sched_setaffinity(0, sizeof(cpus), &cpus);
}

static inline void stall_past(uint64_t deadline_ns)
{
    const struct timespec pause = {.tv_nsec = MILLISECOND_NS};

    while (clock_now_ns() <= deadline_ns)
        clock_nanosleep(CLOCK_BOOTTIME, 0, &pause, NULL);
    clock_nanosleep(CLOCK_BOOTTIME, 0, &pause, NULL);
}
