#include "daemon/control/hook.h"

#include <errno.h>
#include <string.h>

/* In one allocation. */
static char **copy_words(char *const *words)
{
    size_t count = 0;
    size_t size = 0;

    for (; words[count]; count++)
        size += strlen(words[count]) + 1;

    char **copy = calloc(1, (count + 1) * sizeof(char *) + size);
    if (!copy)
        return NULL;

    char *room = (char *)(copy + count + 1);
    for (size_t i = 0; i < count; i++) {
        copy[i] = room;
        room = stpcpy(room, words[i]) + 1;
    }
    return copy;
}

int hook_copy(struct config_hook *copy, const struct config_hook *hook)
{
    struct config_hook made = *hook;

    made.text = NULL;
    made.argv = copy_words(hook->argv);
    made.events = hook->events ? copy_words(hook->events) : NULL;
    if (!made.argv || (hook->events && !made.events)) {
        hook_copy_clear(&made);
        return -ENOMEM;
    }
    hook_copy_clear(copy);
    *copy = made;
    return 0;
}

void hook_copy_clear(struct config_hook *copy)
{
    free(TAKE_PTR(copy->argv));
    free(TAKE_PTR(copy->events));
}

bool hook_wants(const struct config_hook *hook, const struct logged_event *event)
{
    if (hook->leader_only && !event->leading)
        return false;
    for (char **id = hook->events; id && *id; id++)
        if (strcmp(*id, event->notice.id) == 0)
            return true;
    return !hook->events;
}

void hook_queue_push(struct hook_queue *queue, struct logged_event *event)
{
    if (queue->count == HOOK_QUEUE_SIZE)
        queue->dropped++;
    else
        queue->events[(queue->first + queue->count++) % HOOK_QUEUE_SIZE] = logged_event_ref(event);
}

struct logged_event *hook_queue_pop(struct hook_queue *queue)
{
    if (queue->count == 0)
        return NULL;
    queue->count--;
    return queue->events[TAKE(queue->first, (queue->first + 1) % HOOK_QUEUE_SIZE)];
}

void hook_queue_drop_all(struct hook_queue *queue)
{
    queue->dropped += queue->count;
    while (queue->count > 0)
        logged_event_unref(hook_queue_pop(queue));
}
