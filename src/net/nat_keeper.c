#include "net/nat_keeper.h"

#include "base/fd.h"
#include "base/scope.h"
#include "linux/process.h"
#include "net/dns_relay.h"
#include "net/host_routes.h"
#include "net/nat_firewall.h"
#include "net/nat_latch.h"
#include "net/nat_link.h"
#include "net/slirp.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

struct keeper {
    const struct nat_request *request;
    int namespace; /* the sandbox's */
    int middle;    /* without root, the one that plays the host */
    struct nat_firewall firewall;
    struct nat_latch latch;
    struct nat_link link;
    struct dns_relay dns;
    struct cidr subnet;
    pid_t children[2]; /* the DNS relay, and slirp4netns */
    struct netlink far_host, far_news;
    struct arena arena;
    struct error *err;
};

/* An ordinary user cannot come back to the host's namespace, so a thread makes each visit. */
static int visit(void *(*errand)(void *), struct keeper *keeper) {
    pthread_t thread;
    void *failed = NULL;
    if ((errno = pthread_create(&thread, NULL, errand, keeper)))
        return error_errno(keeper->err, "start a thread");
    pthread_join(thread, &failed);
    return failed ? -keeper->err->code : 0;
}

static void *open_inner_sockets(void *context) {
    struct keeper *keeper = context;
    int result = setns(keeper->namespace, CLONE_NEWNET) < 0
                     ? error_errno(keeper->err, "enter the sandbox's network namespace")
                     : netlink_open_here(&keeper->link.inner, NETLINK_ROUTE, keeper->err);
    return result < 0 || dns_relay_listen(&keeper->dns, keeper->err) < 0 ? keeper : NULL;
}

static void *make_namespace(void *context) {
    struct keeper *keeper = context;
    if (unshare(CLONE_NEWNET) == 0 &&
        (keeper->middle = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)) >= 0)
        return NULL;
    error_errno(keeper->err, "make a network namespace");
    return keeper;
}

/* Fails with EPIPE if the monitor has given up. */
static int meet_sandbox(struct keeper *keeper, struct error *err) {
    char byte;
    if (fd_receive(STDIN_FILENO, &byte, 1, &keeper->namespace) <= 0 || keeper->namespace < 0)
        return error_set(err, EPIPE, "the sandbox did not start");
    if (visit(open_inner_sockets, keeper) < 0)
        return -err->code;
    return MIN(keeper->children[0] = dns_relay_start(&keeper->dns, err), 0);
}

static int read_far_host(struct keeper *keeper, struct host_routes *routes, struct error *err) {
    arena_free(&keeper->arena);
    int result = host_routes_read(&keeper->far_host, true, &keeper->arena, routes, err);
    keeper->firewall.far_host = routes->own;
    return result;
}

static int move_behind_slirp(struct keeper *keeper, struct host_routes *routes, struct error *err) {
    if (netlink_open_here(&keeper->far_host, NETLINK_ROUTE, err) < 0 ||
        netlink_open_here(&keeper->far_news, NETLINK_ROUTE, err) < 0)
        return -err->code;
    if (netlink_subscribe(&keeper->far_news, RTNLGRP_IPV4_ROUTE) < 0)
        return error_errno(err, "watch the host's addresses");
    if (read_far_host(keeper, routes, err) < 0 || visit(make_namespace, keeper) < 0 ||
        (keeper->children[1] = slirp_start(keeper->middle, err)) < 0 ||
        meet_sandbox(keeper, err) < 0)
        return -err->code;
    routes->own = (struct cidrs){ 0 };
    return setns(keeper->middle, CLONE_NEWNET) < 0 ? error_errno(err, "enter a network namespace")
                                                   : 0;
}

static int allow(struct keeper *keeper, struct error *err) {
    AUTO_BUFFER struct buffer rules = { 0 };
    FOR_EACH(text, keeper->request->allowances) {
        struct nat_allowance allowance;
        if (nat_allowance_parse(*text, &allowance, err) < 0)
            return -err->code;
        nat_rules_allow(&allowance, keeper->link.index, &keeper->subnet, &rules);
    }
    return rules.size ? nat_firewall_allow(&keeper->firewall, keeper->link.index, &rules, err) : 0;
}

/* The rules come before the link, so there is no moment without them. */
static int connect_sandbox(struct keeper *keeper, struct error *err) {
    struct host_routes routes = { 0 };
    bool rootless = keeper->firewall.is_private;
    if ((rootless && move_behind_slirp(keeper, &routes, err) < 0) ||
        netlink_open_here(&keeper->link.outer, NETLINK_ROUTE, err) < 0 ||
        host_routes_read(&keeper->link.outer, false, &keeper->arena, &routes, err) < 0 ||
        host_routes_choose_subnet(&routes, keeper->request->subnet, &keeper->subnet, err) < 0 ||
        nat_firewall_open(&keeper->firewall, err) < 0 ||
        nat_firewall_sync(&keeper->firewall, err) < 0 ||
        (!rootless && meet_sandbox(keeper, err) < 0) ||
        (!rootless && nat_latch_join(&keeper->latch, keeper->firewall.folder,
                                     &keeper->firewall.netfilter, err) < 0) ||
        nat_link_create(&keeper->link, keeper->namespace, &keeper->subnet, keeper->request->seed,
                        err) < 0)
        return -err->code;
    return allow(keeper, err);
}

static bool has_lost_a_child(const struct keeper *keeper) {
    for (size_t i = 0; i < COUNT_OF(keeper->children); i++) {
        siginfo_t ended = { 0 };
        if (keeper->children[i] > 0 &&
            waitid(P_PID, (id_t)keeper->children[i], &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
            ended.si_pid)
            return true;
    }
    return false;
}

static int follow_far_host(struct keeper *keeper, struct error *err) {
    netlink_drain(&keeper->far_news, NULL, NULL);
    return read_far_host(keeper, &(struct host_routes){ 0 }, err)
               ?: nat_firewall_sync(&keeper->firewall, err);
}

static void keep(struct keeper *keeper, int signals, struct error *err) {
    enum { MONITOR, SIGNALS, TABLES, FAR_HOST, LATCH };
    struct pollfd fds[] = {
        [MONITOR] = { STDIN_FILENO, POLLIN, 0 },
        [SIGNALS] = { signals, POLLIN, 0 },
        [TABLES] = { netlink_fd(&keeper->firewall.news), POLLIN, 0 },
        [FAR_HOST] = { keeper->far_news.socket ? netlink_fd(&keeper->far_news) : -1, POLLIN, 0 },
        [LATCH] = { keeper->latch.turn, POLLIN, 0 },
    };
    while (fd_poll(fds, COUNT_OF(fds), NO_DEADLINE) > 0 && !fds[MONITOR].revents) {
        struct signalfd_siginfo received;
        if (fds[SIGNALS].revents && (read(signals, &received, sizeof received) < 0 ||
                                     received.ssi_signo != SIGCHLD || has_lost_a_child(keeper)))
            return;
        if ((fds[TABLES].revents && nat_firewall_repair(&keeper->firewall, err) < 0) ||
            (fds[FAR_HOST].revents && follow_far_host(keeper, err) < 0) ||
            (fds[LATCH].revents &&
             nat_latch_hold(&keeper->latch, &keeper->firewall.netfilter, err) < 0))
            return;
        fds[LATCH].fd = keeper->latch.turn;
    }
}

static int disconnect(struct keeper *keeper, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(keeper->children); i++)
        if (keeper->children[i] > 0)
            kill(keeper->children[i], SIGKILL);
    /* After a change to a set, or with the latch, closing the socket waits for RCU. */
    if (keeper->link.index)
        nat_link_remove(&keeper->link, netlink_fd(&keeper->firewall.netfilter));
    int result = nat_firewall_leave(&keeper->firewall, err);
    for (size_t i = 0; i < COUNT_OF(keeper->children); i++)
        if (keeper->children[i] > 0)
            process_reap(keeper->children[i]);
    return result;
}

static int catch_signals(struct error *err) {
    static const int caught[] = { SIGTERM, SIGINT, SIGHUP, SIGCHLD };
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaddset(&set, caught[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int signals = signalfd(-1, &set, SFD_CLOEXEC);
    return signals < 0 ? error_errno(err, "catch signals") : signals;
}

int nat_keeper_run(const struct nat_request *request, struct error *err) {
    static struct keeper keeper;
    keeper = (struct keeper){
        .request = request,
        .err = err,
        .latch.turn = -1,
        .firewall = { .is_private = !process_in_initial_user_namespace(), .membership = -1 },
    };
    AUTO_FD int signals = catch_signals(err);
    bool connected = signals >= 0 && connect_sandbox(&keeper, err) >= 0;
    const struct cidrs far_host = keeper.firewall.far_host;
    struct nat_report report = { .address = keeper.link.address, .gateway = keeper.link.gateway };
    report.host = connected && far_host.count > 0 ? cidr_ipv4(far_host.items) : report.gateway;
    if (!connected)
        report.error = *err;
    if (fd_send(STDIN_FILENO, &report, sizeof report, -1) >= 0 && connected)
        keep(&keeper, signals, err);
    return disconnect(&keeper, err);
}

int nat_keeper_tidy(const char *path, struct error *err) {
    static struct nat_firewall firewall;
    static struct netlink inner;
    if (!process_in_initial_user_namespace())
        return 0; /* all of it was in the keeper's own namespace */
    AUTO_FD int host = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (path && netlink_open(&inner, path, err) >= 0)
        nat_link_remove_from_inside(&inner);
    if (setns(host, CLONE_NEWNET) < 0)
        return error_errno(err, "return to the host's network namespace");
    return nat_firewall_open(&firewall, err) ?: nat_firewall_leave(&firewall, err);
}
