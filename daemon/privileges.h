#pragma once

/* What the daemon asks of the kernel, and what it gives up. Each call returns 0, or -errno with
 * words for status on what was not obtained and why. None of those failures need be fatal. */

#include <pthread.h>
#include <stddef.h>

#include "base/error.h"

#define PRIVILEGES_STACK_SIZE ((size_t)256 * 1024)

/* Drops every capability that the daemon does not use. Capabilities belong to a thread, so call it
 * before starting any. Also fails if one that is needed is missing. */
int privileges_drop(struct error *error);

/* Locks every page from its first use on, and brings in now the program and the libraries that the
 * beat thread calls. */
int privileges_lock_memory(struct error *error);

/* Brings in and locks memory that the beat thread will use. Its contents do not change. */
int privileges_pin(const void *memory, size_t size, struct error *error);

/* Starts a thread with signals blocked and a stack of PRIVILEGES_STACK_SIZE, the first half of it
 * resident. Returns 0 or -errno, and then there is no thread. */
int privileges_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

/* SCHED_FIFO for the calling thread, or failing that the best nice value allowed. Call it before
 * the thread's first io_uring submission: workers inherit it when they are made. */
int privileges_realtime(struct error *error);
