#include "sandbox/kill.h"
#include "base/clock.h"
#include "client/jobs.h"
#include "cmd/options.h"
#include "cmd/sandbar/job_target.h"
#include "cmd/sandbar/report.h"
#include "cmd/sandbar/verbs.h"
#include "linux/signals.h"

#include <errno.h>
#include <signal.h>

struct order {
    const struct home *home;
    int signal;
};

static int kill_sandbox(const char *name, void *context, struct error *err) {
    const struct order *order = context;
    AUTO_SANDBOX struct sandbox sandbox = { 0 };
    if (sandbox_open(order->home, name, &sandbox, err) < 0 ||
        sandbox_kill(&sandbox, order->signal, err) < 0)
        return -err->code;
    return report_line(name, err);
}

static int kill_job(const char *name, const char *job, int signal, struct error *err) {
    struct kill_request request = { .message = { signal == SIGKILL ? 0 : signal, .group = true } };
    AUTO_JOB_TARGET struct job_target target = { 0 };
    if (job_target_parse(job, &request.job, err) < 0 || job_target_connect(name, &target, err) < 0)
        return -err->code;
    struct job_result result;
    int status = client_kill_job(&target.client, &request, clock_now_ms() + JOBS_ANSWER_TIMEOUT_MS,
                                 &result, err);
    return status < 0 ? status : report_line(job, err);
}

int cmd_kill(int argc, char **argv, struct error *err) {
    const char *job = NULL, *signal_name = "KILL";
    const struct option_row options[] = {
        { "job", 0, OPTION_STRING, &job, "ID", "end this job and all that it started" },
        { "signal", 's', OPTION_STRING, &signal_name, "SIGNAL",
          "send this to the main command or the job's group" },
        { 0 },
    };
    const struct usage usage = {
        .synopsis = "sandbar kill [OPTIONS] NAME...",
        .description = "Kills sandboxes at once, or one job. The files stay until rm.\n\n"
                       "Examples:\n"
                       "  sandbar kill --job 3 work\n"
                       "  sandbar kill -s HUP server",
        .options = options,
        .min_operands = 1,
        .max_operands = SIZE_MAX,
        .flags_after_operands = true,
    };
    AUTO_ARENA struct arena arena = { 0 };
    struct strings names = { 0 };
    if (options_parse(&usage, argc, argv, &arena, &names, err) < 0)
        return -err->code;
    int signal = signal_parse(signal_name, err);
    if (signal == 0)
        error_set(err, EINVAL, "0 is not a signal");
    if (signal <= 0)
        return error_wrap(err, "--signal");
    if (job && names.count > 1)
        return error_set(err, EINVAL, "--job takes one sandbox");
    if (job)
        return kill_job(names.items[0], job, signal, err);
    AUTO_HOME struct home home = { 0 };
    if (home_open(&home, err) < 0)
        return -err->code;
    return report_each(names, kill_sandbox, &(struct order){ &home, signal });
}
