#pragma once

/* Whether this node's addresses are usable, followed by netlink events on the main thread. */

#include <net/if.h>
#include <stdbool.h>
#include <systemd/sd-event.h>

#include "base/address.h"
#include "base/error.h"

struct link_state {
    bool configured;             /* some interface here has the address */
    bool carrier;                /* that interface is up and can pass packets */
    char interface[IF_NAMESIZE]; /* empty unless configured */
};

/* In the order of the watched addresses. */
struct link_report {
    unsigned count;
    struct link_state at[MAX_ADDRESSES];
};

/* Called from the loop when the report has changed. It must not free links. */
typedef void links_changed(void *context, const struct link_report *report);

struct links;

int links_new(sd_event *loop, links_changed *changed, void *context, struct links **links,
              struct error *error);
void links_free(struct links *links);

/* Replaces the watched addresses, at first none. The report is current on return, with no call. */
void links_watch(struct links *links, const struct address_list *addresses);

const struct link_report *links_report(const struct links *links);
