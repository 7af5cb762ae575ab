#pragma once

/* Passes the latest of something from one thread to another. Neither side ever waits for the
 * other: of three buffers, each side owns one, and they swap theirs with the third. */

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct mailbox {
    char *memory; /* three buffers of `size` */
    size_t size;
    unsigned writing, reading;
    atomic_uint between;
};

/* Every buffer starts zeroed. Returns 0 or -ENOMEM. */
int mailbox_init(struct mailbox *mailbox, size_t size);
void mailbox_clear(struct mailbox *mailbox);

/* The writer's side: `size` bytes. */
void mailbox_post(struct mailbox *mailbox, const void *content);

/* The reader's side. Returns whether something new has come. */
bool mailbox_fetch(struct mailbox *mailbox);

/* What was last fetched. It holds until the next fetch. */
static inline const void *mailbox_content(const struct mailbox *mailbox)
{
    return mailbox->memory + mailbox->reading * mailbox->size;
}
