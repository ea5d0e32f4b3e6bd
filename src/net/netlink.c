#include "net/netlink.h"

#include "base/scope.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

int netlink_open(struct netlink *netlink, const char *path, struct error *err) {
    AUTO_FD int namespace = open(path, O_RDONLY | O_CLOEXEC);
    if (namespace < 0 || setns(namespace, CLONE_NEWNET) < 0)
        return error_errno(err, "enter the network namespace %s", path);
    netlink->socket = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
    if (!netlink->socket || mnl_socket_bind(netlink->socket, 0, MNL_SOCKET_AUTOPID) < 0)
        return error_errno(err, "open a netlink socket");
    return 0;
}

struct nlmsghdr *netlink_begin(struct netlink *netlink, uint16_t type, uint16_t flags,
                               const void *header, size_t size) {
    memset(netlink->request, 0, sizeof netlink->request);
    struct nlmsghdr *message = mnl_nlmsg_put_header(netlink->request);
    message->nlmsg_type = type;
    message->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
    message->nlmsg_seq = ++netlink->sequence;
    memcpy(mnl_nlmsg_put_extra_header(message, size), header, size);
    return message;
}

int netlink_call(struct netlink *netlink, mnl_cb_t visit, void *context) {
    const struct nlmsghdr *request = (const void *)netlink->request;
    if (mnl_socket_sendto(netlink->socket, request, request->nlmsg_len) < 0)
        return -errno;
    _Alignas(struct nlmsghdr) char replies[32768];
    for (int state = MNL_CB_OK; state != MNL_CB_STOP;) {
        ssize_t size = mnl_socket_recvfrom(netlink->socket, replies, sizeof replies);
        if (size < 0 || (state = mnl_cb_run(replies, (size_t)size, netlink->sequence,
                                            mnl_socket_get_portid(netlink->socket), visit,
                                            context)) == MNL_CB_ERROR)
            return -errno;
    }
    return 0;
}
