#include "base/mailbox.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FRESH 4U

int mailbox_init(struct mailbox *mailbox, size_t size)
{
    mailbox->memory = calloc(3, size);
    mailbox->size = size;
    mailbox->writing = 0;
    mailbox->reading = 1;
    atomic_init(&mailbox->between, 2);
    return mailbox->memory ? 0 : -ENOMEM;
}

void mailbox_clear(struct mailbox *mailbox)
{
    free(mailbox->memory);
    mailbox->memory = NULL;
}

void mailbox_post(struct mailbox *mailbox, const void *content)
{
    memcpy(mailbox->memory + mailbox->writing * mailbox->size, content, mailbox->size);
    mailbox->writing = atomic_exchange(&mailbox->between, mailbox->writing | FRESH) & ~FRESH;
}

bool mailbox_fetch(struct mailbox *mailbox)
{
    if (!(atomic_load(&mailbox->between) & FRESH))
        return false;
    mailbox->reading = atomic_exchange(&mailbox->between, mailbox->reading) & ~FRESH;
    return true;
}
