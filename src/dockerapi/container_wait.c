/* POST /containers/ID/wait */
#include "base/clock.h"
#include "base/fd.h"
#include "base/scope.h"
#include "base/text.h"
#include "dockerapi/container.h"
#include "dockerapi/handlers.h"
#include "dockerapi/rendezvous.h"
#include "linux/unix_socket.h"
#include "sandbox/control.h"
#include "sandbox/tidings.h"

#include <sys/socket.h>

enum condition { NOT_RUNNING, NEXT_EXIT, REMOVED };
static const struct name conditions[] = {
    { "not-running", NOT_RUNNING }, { "next-exit", NEXT_EXIT }, { "removed", REMOVED }, { 0 }
};

struct waiting {
    struct api_call *call;
    struct sandbox *sandbox;
    struct rendezvous *rendezvous;
    int monitor;               /* a connection that is told of the end, or -1 */
    struct sandbox_state last; /* a sandbox that removes itself keeps no state */
    bool gone;
};

/* A stop with no signal and no time limit only asks to be told. Its answer is read later. */
static void subscribe(struct waiting *waiting) {
    struct error gone;
    struct control_message message = { .type = CONTROL_STOP, .timeout_ms = -1 };
    int monitor =
        unix_socket_connect(waiting->sandbox->dir, SANDBOX_MONITOR_SOCKET, SOCK_SEQPACKET, &gone);
    if (monitor >= 0 && control_send(monitor, &message) >= 0)
        fd_wait(monitor, POLLIN, clock_now_ms() + waiting->call->options->timeout_ms);
    waiting->monitor = MAX(monitor, -1);
}

static int look(struct waiting *waiting, struct error *err) {
    struct sandbox *sandbox = waiting->sandbox;
    int result = rendezvous_join(waiting->rendezvous, sandbox, RENDEZVOUS_WAITS, err);
    waiting->gone = result == -ENOENT;
    if (sandbox->state.finished > waiting->last.finished)
        waiting->last = sandbox->state;
    if (result >= 0 && sandbox->monitored)
        subscribe(waiting);
    return waiting->gone ? 0 : result;
}

static int await_end(struct waiting *waiting, struct error *err) {
    AUTO_FD int monitor = fd_give(&waiting->monitor);
    struct control_message message = { .type = CONTROL_DONE };
    while (message.type == CONTROL_DONE) {
        struct pollfd fds[] = { { .fd = waiting->call->socket }, { monitor, POLLIN, 0 } };
        if (fd_poll(fds, COUNT_OF(fds), NO_DEADLINE) < 0 || fds[0].revents)
            return error_set(err, EPIPE, "the client has gone");
        if (control_receive(monitor, NO_DEADLINE, &waiting->call->arena, &message, err) < 0)
            return err->code == ECONNRESET ? 0 : -err->code;
    }
    if (message.type == CONTROL_ENDED)
        waiting->last = message.state;
    tidings_let_go(waiting->sandbox);
    return 0;
}

static int await_change(struct waiting *waiting, struct error *err) {
    if (waiting->monitor < 0) {
        int cue = rendezvous_await(waiting->rendezvous, waiting->call, err);
        if (cue != CUE_PREPARE)
            return MIN(cue, 0);
        subscribe(waiting);
        rendezvous_close(waiting->rendezvous);
    }
    return waiting->monitor < 0 ? 0 : await_end(waiting, err);
}

static int await_condition(struct waiting *waiting, enum condition condition, struct error *err) {
    const int64_t known_end = waiting->last.finished;
    if (condition == NOT_RUNNING && !waiting->sandbox->monitored)
        return 0;
    while (!waiting->gone) {
        if (await_change(waiting, err) < 0)
            return -err->code;
        if (condition == REMOVED || waiting->last.finished == known_end)
            if (look(waiting, err) < 0)
                return -err->code;
        if (condition != REMOVED && waiting->last.finished != known_end)
            break;
    }
    return 0;
}

int api_container_wait(struct api_call *call, struct error *err) {
    const char *text = api_query(call, "condition") ?: "not-running";
    const struct name *condition = name_find(conditions, text);
    if (!condition)
        return error_set(err, EINVAL, "invalid condition: \"%s\"", text);
    AUTO_SANDBOX struct sandbox sandbox = { 0 };
    AUTO_RENDEZVOUS struct rendezvous rendezvous = RENDEZVOUS_NONE;
    struct waiting waiting = { call, &sandbox, &rendezvous, .monitor = -1 };
    if (api_open_container(call, call->target, &sandbox, err) < 0 || look(&waiting, err) < 0)
        return -err->code;
    tidings_let_go(&sandbox);
    /* The CLI sends its start only once it has this head. */
    int result = api_stream_begin(call, "application/json", err)
                     ?: await_condition(&waiting, (enum condition)condition->value, err);
    drop_fd(&waiting.monitor);
    if (result < 0)
        return result;
    struct json_writer *writer = api_json(call);
    json_begin_object(writer, NULL);
    json_put_i64(writer, "StatusCode", waiting.last.exit_code);
    json_end_object(writer);
    return api_stream_json(call, err);
}
