#pragma once

/* The system calls of a self-fence, apart so that tests can link without them. Those that return an
 * int return -errno on failure. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* False in a PID namespace other than the first, and when that cannot be told. */
bool machine_is_whole(void);

int machine_open(const char *path);
void machine_close(int fd);
int machine_write(int fd, const char *text, size_t size);

/* SIGSTOP for every process but this one and init. */
void machine_stop_processes(void);
void machine_sleep(uint64_t duration_ns);
int machine_reboot(bool power_off);
