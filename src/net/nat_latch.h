/* nat_latch.h: a table that drops what sandboxes send unless the shared table has marked it, so
 * they fall silent while that is gone. It belongs to a socket, which `nft flush ruleset` respects.
 * One keeper of a network namespace holds it at a time, and the others queue to take over. */
#pragma once

#include "net/netlink.h"

struct nat_latch {
    int lock;
    int turn; /* readable once the caller must call nat_latch_hold(); else -1 */
};

/* Holds it, or joins the queue. `folder` is the keepers' shared one. `latch` must not move. */
int nat_latch_join(struct nat_latch *latch, int folder, struct netlink *netfilter,
                   struct error *err);
/* The table lasts until `netfilter` is closed. Before Linux 5.12 there is none. */
int nat_latch_hold(struct nat_latch *latch, struct netlink *netfilter, struct error *err);
