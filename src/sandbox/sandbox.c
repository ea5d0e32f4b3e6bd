#include "sandbox/sandbox.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/scope.h"
#include "linux/unix_socket.h"
#include "sandbox/control.h"
#include "sandbox/name.h"

#include <signal.h>
#include <sys/socket.h>

enum { ANSWER_TIMEOUT_MS = 30 * 1000 };

int sandbox_connect(const struct home *home, const char *reference, struct error *err) {
    if (sandbox_name_is_valid(reference)) {
        AUTO_FREE char *path = xformat(HOME_SANDBOXES "/%s/" SANDBOX_SUPERVISOR_SOCKET, reference);
        int socket = unix_socket_connect(home->fd, path, SOCK_STREAM, err);
        if (socket >= 0)
            return socket;
    }
    AUTO_SANDBOX struct sandbox sandbox = { 0 };
    if (sandbox_open(home, reference, &sandbox, err) < 0 || sandbox_refresh(&sandbox, err) < 0)
        return -err->code;
    int socket = unix_socket_connect(sandbox.dir, SANDBOX_SUPERVISOR_SOCKET, SOCK_STREAM, err);
    if (socket == -ECONNREFUSED || socket == -ENOENT)
        return error_set(err, ESRCH, "sandbox %s is not running", sandbox.name);
    return socket;
}

/* A monitor that goes away without a word is no error: the caller looks at the state again. */
static int ask_to_stop(struct sandbox *sandbox, int signal, int64_t timeout_ms, struct error *err) {
    AUTO_FD int socket =
        unix_socket_connect(sandbox->dir, SANDBOX_MONITOR_SOCKET, SOCK_SEQPACKET, err);
    if (socket < 0)
        return socket == -ECONNREFUSED || socket == -ENOENT ? 0 : socket;
    struct control_message message = { .type = CONTROL_STOP,
                                       .signal = signal,
                                       .timeout_ms = timeout_ms };
    control_send(socket, &message);
    int result =
        control_receive(socket, clock_now_ms() + ANSWER_TIMEOUT_MS, &sandbox->arena, &message, err);
    if (result >= 0 && message.type == CONTROL_DONE)
        result = control_receive(socket, NO_DEADLINE, &sandbox->arena, &message, err);
    return result == -ECONNRESET ? 0 : result;
}

int sandbox_stop(struct sandbox *sandbox, int signal, int64_t timeout_ms, struct error *err) {
    int result = sandbox_refresh(sandbox, err);
    if (result >= 0 && sandbox->monitored) {
        if (ask_to_stop(sandbox, signal, timeout_ms, err) < 0)
            return error_wrap(err, "stop sandbox %s, whose monitor is process %d", sandbox->name,
                              sandbox->state.monitor_pid);
        result = sandbox_refresh(sandbox, err);
    }
    if (result >= 0 && sandbox->monitored)
        return error_set(err, EBUSY, "sandbox %s is still running: its monitor cannot be reached",
                         sandbox->name);
    return result == -ENOENT ? 0 : result;
}

static int remove_locked(struct sandbox *sandbox, struct error *err) {
    if (sandbox_settle(sandbox, err) < 0)
        return -err->code;
    if (sandbox->monitored)
        return error_set(err, EBUSY, "sandbox %s is running; stop it first, or use 'rm -f'",
                         sandbox->name);
    return sandbox_erase(sandbox, err);
}

int sandbox_remove(struct sandbox *sandbox, bool force, struct error *err) {
    if (force && sandbox_stop(sandbox, SIGKILL, 0, err) < 0)
        return -err->code;
    int result = sandbox_lock(sandbox, err);
    if (result >= 0) {
        result = remove_locked(sandbox, err);
        sandbox_unlock(sandbox);
    }
    return result == -ENOENT ? 0 : result;
}
