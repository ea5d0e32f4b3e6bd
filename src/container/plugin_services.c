#include "container/plugin_services.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/scope.h"
#include "base/text.h"
#include "container/channel.h"
#include "linux/process.h"
#include "protocol/prefix.h"

#include <fcntl.h>
#include <signal.h>

enum { DEATH_WAIT_MS = 10000 };

void plugin_services_abandon(pid_t supervisor) {
    if (supervisor <= 0)
        return;
    AUTO_FD int pidfd = process_pidfd(supervisor);
    kill(supervisor, SIGKILL);
    /* A frozen process dies only once it is thawed. */
    if (pidfd < 0 || fd_wait(pidfd, POLLIN, clock_now_ms() + DEATH_WAIT_MS) > 0)
        process_reap(supervisor);
}

/* What systemd told the container's process is for that process alone. */
static struct oci_process describe_supervisor(struct container *container) {
    static const char *arguments[] = { SUPERVISOR_PATH, "--services-beside", NULL };
    struct oci_process process = *container->spec->process;
    process.args = (struct strings){ arguments, COUNT_OF(arguments) - 1 };
    process.terminal = false;
    process.env = (struct strings){ 0 };
    FOR_EACH(variable, container->spec->process->env)
        if (!text_after(*variable, "NOTIFY_SOCKET=") && !text_after(*variable, "LISTEN_FD") &&
            !text_after(*variable, "LISTEN_PID="))
            *LIST_ADD(&container->arena, process.env) = *variable;
    return process;
}

/* The supervisor keeps each plugin's deadline, and says how it went in one write. */
static int await_verdict(int reader, pid_t supervisor, struct error *err) {
    char line[sizeof err->text] = "";
    if (channel_await(reader, supervisor, err) < 0)
        return error_wrap(err, "start the plugins' services");
    if (TEMP_FAILURE_RETRY(read(reader, line, sizeof line - 1)) <= 0)
        return error_set(err, ECHILD, "the plugins' supervisor ended before they were ready");
    line[strcspn(line, "\n")] = '\0';
    if (text_equal(line, "ready"))
        return 0;
    AUTO_BUFFER struct buffer text = { 0 };
    text_append_printable(&text, line);
    return error_set(err, ECHILD, "%s", buffer_text(&text));
}

pid_t plugin_services_start(struct container *container, struct error *err) {
    if (!container->record.plugins.has_services)
        return 0;
    AUTO_FD int init = store_load_spec(container, err) ?: container_open_process(container, err);
    if (init < 0)
        return init;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");
    AUTO_FD int reader = ends[0], writer = ends[1];
    struct oci_process process = describe_supervisor(container);
    const struct exec_options options = { .spec = &process,
                                          .streams = (const int[]){ init, writer, writer } };
    struct child child;
    if (container_exec(container, &options, &child, err) < 0)
        return error_wrap(err, "start the plugins' services");
    drop_fd(&child.pidfd);
    drop_fd(&writer);
    if (await_verdict(reader, child.pid, err) == 0)
        return child.pid;
    plugin_services_abandon(child.pid);
    return -err->code;
}
