#include "sandbox/monitor.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/scope.h"
#include "linux/process.h"
#include "linux/unix_socket.h"
#include "loop/loop.h"
#include "protocol/job.h"
#include "sandbox/boot.h"
#include "sandbox/control.h"
#include "sandbox/detach.h"
#include "sandbox/guests.h"
#include "sandbox/overlay.h"
#include "sandbox/plugins.h"
#include "sandbox/reboot.h"
#include "sandbox/recorder.h"
#include "sandbox/sandbox.h"
#include "sandbox/switchover.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

enum { WAITERS_MAX = 65536 };

/* A command on the host, which waits for an answer or for the end. */
struct peer {
    struct watch watch;
    struct monitor *monitor;
    struct peer *next;
    bool holds_sandbox; /* the launcher, until it releases the sandbox */
    bool awaits_end;
    bool freezes;
};

struct monitor {
    struct sandbox *sandbox;
    int state_lock;
    struct boot boot;
    struct loop loop;
    struct recorder recorder;
    struct watch supervisor, listener, signals, expiry;
    struct timer kill_timer;
    int64_t kill_deadline;
    struct peer *peers;
    size_t peer_count, freezer_count, waiters_max;
    bool resumed, stopping, killed, ended, abandoned, expired, restarting;
    bool stays_frozen; /* it is paused, whatever the peers that freeze it do */
};

static void kill_sandbox(void *context) {
    struct monitor *monitor = context;
    monitor->killed = true;
    if (monitor->boot.container)
        boot_kill(&monitor->boot);
}

static void hide_socket(const struct monitor *monitor, bool hidden) {
    int dir = monitor->sandbox->dir;
    renameat(dir, hidden ? SANDBOX_SUPERVISOR_SOCKET : SANDBOX_PAUSED_SOCKET, dir,
             hidden ? SANDBOX_PAUSED_SOCKET : SANDBOX_SUPERVISOR_SOCKET);
}

/* Only the monitor freezes, so that no freeze can come after its SIGKILL and hold that up. */
static int set_paused(struct monitor *monitor, bool paused, struct error *err) {
    const struct cgroup *cgroup = container_cgroup(monitor->boot.container);
    if (monitor->killed)
        return error_set(err, ESRCH, "it is stopping");
    if ((monitor->freezer_count ? monitor->stays_frozen : cgroup_is_frozen(cgroup)) == paused)
        return error_set(err, EALREADY, "it is %s paused", paused ? "already" : "not");
    if (monitor->freezer_count) {
        monitor->stays_frozen = paused;
        hide_socket(monitor, paused);
        return 0;
    }
    hide_socket(monitor, true);
    int result = cgroup_freeze(cgroup, paused, err);
    hide_socket(monitor, cgroup_is_frozen(cgroup));
    return result == -ENOTSUP ? error_set(err, ENOTSUP, SANDBOX_NO_CGROUP_TEXT) : result;
}

static int freeze_for(struct peer *peer, struct error *err) {
    struct monitor *monitor = peer->monitor;
    const struct cgroup *cgroup = container_cgroup(monitor->boot.container);
    AUTO_FREE char *path = xformat("/proc/%d/root", monitor->boot.supervisor.pid);
    AUTO_FD int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (monitor->killed || (root < 0 && errno == ENOENT))
        return error_set(err, ESRCH, "it is stopping");
    if (root < 0)
        return error_errno(err, "open %s", path);
    if (!monitor->freezer_count) {
        monitor->stays_frozen = cgroup_is_frozen(cgroup);
        if (!monitor->stays_frozen && cgroup_freeze(cgroup, true, err) < 0)
            return err->code == ENOTSUP ? error_set(err, ENOTSUP, SANDBOX_NO_CGROUP_TEXT)
                                        : -err->code;
    }
    monitor->freezer_count += !peer->freezes;
    peer->freezes = true;
    control_send(peer->watch.fd, &(struct control_message){ .type = CONTROL_DONE });
    fd_send(peer->watch.fd, "", 1, root);
    return 0;
}

/* Of several requests, the most impatient wins. */
static void stop_sandbox(struct monitor *monitor, int signal, int64_t timeout_ms) {
    struct error not_paused;
    monitor->stopping |= signal || timeout_ms >= 0;
    if (signal == SIGKILL) {
        kill_sandbox(monitor);
    } else if (signal && monitor->boot.container) {
        process_signal(monitor->boot.supervisor.pidfd, signal);
        set_paused(monitor, false, &not_paused);
    }
    int64_t deadline = clock_now_ms() + timeout_ms;
    if (timeout_ms >= 0 && deadline < monitor->kill_deadline) {
        monitor->kill_deadline = deadline;
        loop_set_timer(&monitor->loop, &monitor->kill_timer, deadline);
    }
}

static void drop_peer(struct peer *peer) {
    struct monitor *monitor = peer->monitor;
    if (peer->holds_sandbox) {
        monitor->abandoned = true;
        kill_sandbox(monitor);
    }
    struct error gone;
    if (peer->freezes && --monitor->freezer_count == 0 && !monitor->stays_frozen)
        cgroup_freeze(container_cgroup(monitor->boot.container), false, &gone);
    struct peer **link = &monitor->peers;
    while (*link != peer)
        link = &(*link)->next;
    *link = peer->next;
    monitor->peer_count--;
    loop_drop(&monitor->loop, &peer->watch);
    loop_watch(&monitor->loop, &monitor->listener, EPOLLIN);
    free(peer);
}

static void dismiss_waiters(struct monitor *monitor, const struct peer *requester) {
    for (struct peer *peer = monitor->peers, *next; peer; peer = next) {
        next = peer->next;
        if (!peer->awaits_end || peer == requester)
            continue;
        control_send(peer->watch.fd, &(struct control_message){ .type = CONTROL_ROLLED_BACK });
        peer->holds_sandbox = false;
        drop_peer(peer);
    }
}

static int watch_supervisor(struct monitor *monitor, struct error *err) {
    monitor->supervisor.fd = monitor->boot.supervisor.pidfd;
    if (loop_watch(&monitor->loop, &monitor->supervisor, EPOLLIN) < 0)
        return error_errno(err, "watch the supervisor");
    monitor->sandbox->state = (struct sandbox_state){ .status = SANDBOX_RUNNING,
                                                      .pid = monitor->boot.supervisor.pid,
                                                      .monitor_pid = getpid(),
                                                      .started = clock_wall_ns() };
    return 0;
}

/* Ends the container and boots another. Afterwards the sandbox runs, or `monitor->ended` is set. */
static int replace_container(struct monitor *monitor, const struct sandbox *next,
                             struct strings layers, int *old_mounts, struct error *err) {
    struct sandbox *sandbox = monitor->sandbox;
    struct error second = { 0 };
    for (struct peer *peer = monitor->peers; peer; peer = peer->next)
        peer->freezes = false; /* a freeze ends with its container */
    monitor->freezer_count = 0;
    loop_watch(&monitor->loop, &monitor->supervisor, 0);
    boot_kill(&monitor->boot);
    fd_wait(monitor->boot.supervisor.pidfd, POLLIN, NO_DEADLINE);
    int64_t cut_off = clock_wall_ns();
    recorder_finish(&monitor->recorder);
    int result = boot_end(&monitor->boot, &sandbox->state, err);
    if (result >= 0)
        result = reboot_onto(sandbox, next, layers, old_mounts, &monitor->boot, err);
    monitor->ended = !monitor->boot.container || watch_supervisor(monitor, &second) < 0;
    if (monitor->ended)
        return result < 0 ? result : error_set(err, second.code, "%s", second.text);
    sandbox->state.rolled_back = cut_off;
    state_rewrite(sandbox->dir, &sandbox->state, &second);
    recorder_start(&monitor->recorder, sandbox, monitor->boot.supervisor_socket, &monitor->loop);
    return result;
}

/* The monitor stays, and with it the ttl and whatever else it holds for the sandbox. */
static int roll_back(struct peer *peer, const struct control_message *request, struct error *err) {
    struct monitor *monitor = peer->monitor;
    struct sandbox *sandbox = monitor->sandbox;
    if (monitor->ended || fd_wait(monitor->boot.supervisor.pidfd, POLLIN, 0) > 0)
        return 0; /* CONTROL_ENDED is about to answer */
    if (monitor->killed || monitor->stopping)
        return error_set(err, EBUSY, "it is stopping; try again once it has stopped");
    if (sandbox_config_check(&sandbox->config, err) < 0 || sandbox_lock(sandbox, err) < 0)
        return -err->code;

    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FD int old_mounts = reboot_hold_mounts(&monitor->boot);
    struct sandbox next;
    struct strings layers = { 0 };
    struct error second;
    bool staged = switchover_stage(sandbox, request->text, request->image_id, &arena, &next,
                                   &layers, err) >= 0 &&
                  guests_remove_all(sandbox, err) >= 0;
    int result = staged ? replace_container(monitor, &next, layers, &old_mounts, err) : -err->code;
    switchover_settle(sandbox, &second);
    overlay_unmark(sandbox);
    sandbox_unlock(sandbox);
    if (!staged || monitor->ended)
        return result;

    dismiss_waiters(monitor, peer);
    if (reboot_conclude(sandbox, peer->watch.fd, result < 0 ? err : NULL, &old_mounts, err) >= 0)
        return 0;
    kill_sandbox(monitor); /* it would wait for its command for ever */
    return -err->code;
}

static int serve_request(struct peer *peer, const struct control_message *request,
                         struct error *err) {
    switch (request->type) {
    case CONTROL_RELEASE:
        peer->holds_sandbox = false;
        return 0;
    case CONTROL_STOP:
    case CONTROL_RESTART:
        if (!peer->awaits_end && !request->signal && request->timeout_ms < 0 &&
            peer->monitor->peer_count > peer->monitor->waiters_max)
            return error_set(err, EMFILE, "%zu commands wait for sandbox %s already",
                             peer->monitor->waiters_max, peer->monitor->sandbox->name);
        peer->awaits_end = true;
        peer->monitor->restarting |= request->type == CONTROL_RESTART;
        stop_sandbox(peer->monitor, request->signal, request->timeout_ms);
        control_send(peer->watch.fd, &(struct control_message){ .type = CONTROL_DONE });
        return 0;
    case CONTROL_PAUSE:
    case CONTROL_UNPAUSE:
        if (set_paused(peer->monitor, request->type == CONTROL_PAUSE, err) < 0)
            return -err->code;
        control_send(peer->watch.fd, &(struct control_message){ .type = CONTROL_DONE });
        return 0;
    case CONTROL_ROLLBACK:
        return roll_back(peer, request, err);
    case CONTROL_FREEZE:
        return freeze_for(peer, err);
    default:
        return error_set(err, EINVAL, "not a request");
    }
}

static void on_request(void *context, uint32_t events) {
    (void)events;
    struct peer *peer = context;
    AUTO_ARENA struct arena arena = { 0 };
    struct control_message request;
    struct error err;
    if (peer->monitor->ended && !peer->monitor->boot.container)
        return;
    if (control_receive(peer->watch.fd, NO_DEADLINE, &arena, &request, &err) >= 0 &&
        serve_request(peer, &request, &err) >= 0)
        return;
    if (err.code == ECONNRESET || control_send_error(peer->watch.fd, &err) < 0)
        drop_peer(peer);
}

static void add_peer(struct monitor *monitor, int socket, bool holds_sandbox) {
    struct peer *peer = xcalloc(1, sizeof *peer);
    *peer = (struct peer){ .watch = { .fd = socket, .ready = on_request, .context = peer },
                           .monitor = monitor,
                           .next = monitor->peers,
                           .holds_sandbox = holds_sandbox,
                           .awaits_end = holds_sandbox };
    monitor->peers = peer;
    monitor->peer_count++;
    if (loop_watch(&monitor->loop, &peer->watch, EPOLLIN) < 0)
        drop_peer(peer);
}

static void on_connection(void *context, uint32_t events) {
    (void)events;
    struct monitor *monitor = context;
    int socket = accept4(monitor->listener.fd, NULL, NULL, SOCK_CLOEXEC);
    bool full = socket < 0 && errno == EMFILE;
    if (socket >= 0)
        add_peer(monitor, socket, false);
    if (full)
        loop_watch(&monitor->loop, &monitor->listener, 0);
}

static void on_signal(void *context, uint32_t events) {
    (void)events;
    struct monitor *monitor = context;
    struct signalfd_siginfo received;
    if (read(monitor->signals.fd, &received, sizeof received) > 0)
        stop_sandbox(monitor, sandbox_config_stop_signal(&monitor->sandbox->config),
                     SANDBOX_STOP_TIMEOUT_MS);
}

static void on_supervisor_exit(void *context, uint32_t events) {
    (void)events;
    struct monitor *monitor = context;
    monitor->ended = true;
}

static void on_expiry(void *context, uint32_t events) {
    (void)events;
    struct monitor *monitor = context;
    loop_drop(&monitor->loop, &monitor->expiry);
    monitor->expired = true;
    kill_sandbox(monitor);
}

/* Unlike the loop's timers, this clock goes on while the host is suspended. */
static int watch_expiry(struct monitor *monitor, struct error *err) {
    const struct sandbox_config *config = &monitor->sandbox->config;
    if (!config->ttl_ms)
        return 0;
    const int64_t second = 1000000000;
    int64_t left = MAX(sandbox_config_expiry(config) - clock_wall_ns(), 1);
    const struct itimerspec when = { .it_value = { left / second, left % second } };
    monitor->expiry.fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    if (monitor->expiry.fd < 0 || timerfd_settime(monitor->expiry.fd, 0, &when, NULL) < 0 ||
        loop_watch(&monitor->loop, &monitor->expiry, EPOLLIN) < 0)
        return error_errno(err, "set the ttl");
    return 0;
}

/* Those who only wait get half of the descriptors, so that a stop always gets through. */
static size_t make_room_for_waiters(void) {
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }) == 0)
        files.rlim_cur = files.rlim_max;
    return MIN(files.rlim_cur / 2, WAITERS_MAX);
}

static int open_events(struct monitor *monitor, struct error *err) {
    monitor->waiters_max = make_room_for_waiters();
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    if (loop_open(&monitor->loop, err) < 0)
        return -err->code;
    monitor->listener.fd = unix_socket_listen(monitor->sandbox->dir, SANDBOX_MONITOR_SOCKET,
                                              SOCK_SEQPACKET | SOCK_NONBLOCK, err);
    if (monitor->listener.fd < 0)
        return -err->code;
    monitor->signals.fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (monitor->signals.fd < 0 || loop_watch(&monitor->loop, &monitor->signals, EPOLLIN) < 0 ||
        loop_watch(&monitor->loop, &monitor->listener, EPOLLIN) < 0)
        return error_errno(err, "set up the monitor");
    return watch_expiry(monitor, err);
}

static int announce(struct monitor *monitor, struct error *err) {
    struct sandbox *sandbox = monitor->sandbox;
    if (watch_supervisor(monitor, err) < 0)
        return -err->code;
    return state_append(sandbox->dir, &sandbox->state, err);
}

static int start(struct monitor *monitor, struct strings image_layers, int launcher,
                 struct error *err) {
    const int keep[] = { monitor->sandbox->home->fd, monitor->sandbox->dir, monitor->state_lock,
                         launcher };
    if (detach_from_caller("sandbar-monitor", keep, COUNT_OF(keep), err) < 0 ||
        open_events(monitor, err) < 0 ||
        boot_start(monitor->sandbox, image_layers, NULL, &monitor->boot, err) < 0)
        return -err->code;
    if (sandbox_plugins_start(&monitor->boot.plugins, monitor->boot.supervisor_socket, launcher,
                              err) >= 0 &&
        announce(monitor, err) >= 0)
        return 0;
    struct error second;
    boot_end(&monitor->boot, &monitor->sandbox->state, &second);
    return -err->code;
}

static int record_end(const struct monitor *monitor, struct error *err) {
    const struct sandbox *sandbox = monitor->sandbox;
    if (monitor->expired || (monitor->abandoned && !monitor->resumed))
        return sandbox_erase(sandbox, err);
    if (!sandbox->config.auto_remove)
        return state_append(sandbox->dir, &sandbox->state, err);
    if (!monitor->restarting)
        return sandbox_erase(sandbox, err);
    /* Any command that found it exited would remove it. */
    return state_append(sandbox->dir, &(struct sandbox_state){ .status = SANDBOX_CREATED }, err);
}

/* After a failure the state still says "running", so the next command cleans up. */
static int tear_down(struct monitor *monitor, struct error *err) {
    struct sandbox *sandbox = monitor->sandbox;
    if ((monitor->boot.container && boot_end(&monitor->boot, &sandbox->state, err) < 0) ||
        sandbox_lock(sandbox, err) < 0)
        return -err->code;
    sandbox->state.expired = monitor->expired;
    int result = record_end(monitor, err);
    drop_fd(&monitor->state_lock);
    sandbox_unlock(sandbox);
    return result;
}

static _Noreturn void finish(struct monitor *monitor) {
    struct error err;
    recorder_finish(&monitor->recorder);
    int result = tear_down(monitor, &err);
    drop_fd(&monitor->state_lock);
    struct control_message ended = { .type = CONTROL_ENDED, .state = monitor->sandbox->state };
    if (result < 0)
        ended.state.error = err.text;
    for (const struct peer *peer = monitor->peers; peer; peer = peer->next)
        control_send(peer->watch.fd, &ended);
    _exit(result < 0);
}

static void record_failure(const struct monitor *monitor, const struct error *failure) {
    const struct sandbox_state state = { .status = SANDBOX_EXITED,
                                         .finished = clock_wall_ns(),
                                         .exit_code = EXIT_SANDBAR_FAILED,
                                         .error = failure->text };
    struct error second;
    if (monitor->resumed)
        state_append(monitor->sandbox->dir, &state, &second);
    else
        sandbox_erase(monitor->sandbox, &second);
}

_Noreturn void monitor_run(struct sandbox *sandbox, struct strings image_layers, bool resumed,
                           int state_lock, int launcher) {
    struct monitor monitor = {
        .sandbox = sandbox,
        .state_lock = state_lock,
        .resumed = resumed,
        .expiry = { .ready = on_expiry, .context = &monitor },
        .supervisor = { .ready = on_supervisor_exit, .context = &monitor },
        .listener = { .ready = on_connection, .context = &monitor },
        .signals = { .ready = on_signal, .context = &monitor },
        .kill_timer = { .expired = kill_sandbox, .context = &monitor },
        .kill_deadline = INT64_MAX,
    };
    struct error err = { 0 };
    if (start(&monitor, image_layers, launcher, &err) < 0) {
        record_failure(&monitor, &err);
        control_send_error(launcher, &err);
        _exit(1);
    }
    recorder_start(&monitor.recorder, sandbox, monitor.boot.supervisor_socket, &monitor.loop);
    sandbox_unlock(sandbox);
    control_send(launcher, &(struct control_message){ .type = CONTROL_DONE });
    overlay_unmark(sandbox);
    if (!resumed && !sandbox->config.auto_remove)
        sandbox_sync_config(sandbox); /* off the caller's path */
    add_peer(&monitor, launcher, true);
    while (!monitor.ended && loop_turn(&monitor.loop, &err) >= 0)
        continue;
    finish(&monitor);
}
