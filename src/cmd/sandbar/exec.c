#include "base/clock.h"
#include "base/scope.h"
#include "client/attach.h"
#include "cmd/sandbar/job_flags.h"
#include "cmd/sandbar/report.h"
#include "cmd/sandbar/verbs.h"
#include "sandbox/rollback.h"
#include "sandbox/sandbox.h"

#include <signal.h>

static int run_job(const char *name, const struct exec_request *request, bool framed,
                   struct arena *arena, struct error *err) {
    AUTO_HOME struct home home = { 0 };
    if (home_open(&home, err) < 0)
        return -err->code;
    int64_t since = clock_wall_ns();
    AUTO_FD int socket = sandbox_connect(&home, name, err);
    if (socket < 0)
        return socket;

    struct job_result result;
    int outcome = attach_run(socket, request, framed ? ATTACH_FRAMED : ATTACH_PLAIN, &result, err);
    if (outcome == -ECONNRESET) {
        /* The supervisor is PID 1, so the kernel has killed the command with it. */
        report_problem(arena_format(arena, "sandbox %s %s before the command ended", name,
                                    sandbox_fate(&home, name, since)));
        return 128 + SIGKILL;
    }
    if (outcome < 0)
        report_problem(err->text);
    else if (request->detach)
        return report_line(arena_format(arena, "%u", result.job), err);
    else
        report_end(&result);
    return result.exit_code;
}

int cmd_exec(int argc, char **argv, struct error *err) {
    struct exec_request request = { 0 };
    struct job_flags flags = { 0 };
    const char *timeout = NULL;
    bool framed = false;
    const struct option_row options[] = {
        { "detach", 'd', OPTION_FLAG, &request.detach, NULL,
          "print a job id and leave it running" },
        { "interactive", 'i', OPTION_FLAG, &request.input, NULL, "pass standard input on" },
        { "tty", 't', OPTION_FLAG, &request.terminal, NULL, "give the command a terminal" },
        JOB_FLAG_ROWS(&flags),
        TIMEOUT_ROW(&timeout),
        { "framed", 0, OPTION_FLAG, &framed, NULL, "print both outputs in Docker's 8-byte frames" },
        { 0 },
    };
    const struct usage usage = {
        .synopsis = "sandbar exec [OPTIONS] NAME COMMAND...",
        .description = "Runs a command in a running sandbox, and exits with its status.\n\n"
                       "Examples:\n"
                       "  sandbar exec -it work bash\n"
                       "  tar -c src | sandbar exec -i -w /workspace work tar -x",
        .options = options,
        .min_operands = 2,
        .max_operands = SIZE_MAX,
    };
    AUTO_ARENA struct arena arena = { 0 };
    struct strings operands = { 0 };
    if (options_parse(&usage, argc, argv, &arena, &operands, err) < 0 ||
        job_flags_timeout(timeout, &request.timeout_ms, err) < 0 ||
        job_flags_resolve(&flags, &arena, &request.settings, err) < 0)
        return -err->code;
    if (framed && request.detach)
        return error_set(err, EINVAL, "--framed cannot be used with --detach");
    request.arguments = (struct strings){ operands.items + 1, operands.count - 1 };
    return run_job(operands.items[0], &request, framed, &arena, err);
}
