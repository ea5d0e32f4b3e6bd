/* netlink.h: requests to the kernel's routing socket, through libmnl. A socket stays with the
 * network namespace that it was opened in. */
#pragma once

#include "base/error.h"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

struct netlink {
    struct mnl_socket *socket;
    unsigned sequence;
    _Alignas(struct nlmsghdr) char request[4096];
};

/* Opens one in the namespace at `path`, and leaves the caller in that namespace. */
int netlink_open(struct netlink *netlink, const char *path, struct error *err);

/* Starts the next request with its family's header; add attributes with libmnl. */
struct nlmsghdr *netlink_begin(struct netlink *netlink, uint16_t type, uint16_t flags,
                               const void *header, size_t size);
/* Sends it, and gives each reply to `visit`, which may be NULL. Returns a negative errno, also
 * left in errno. */
int netlink_call(struct netlink *netlink, mnl_cb_t visit, void *context);
