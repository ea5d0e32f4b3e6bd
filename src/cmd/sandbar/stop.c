#include "base/number.h"
#include "cmd/options.h"
#include "cmd/sandbar/report.h"
#include "cmd/sandbar/verbs.h"
#include "sandbox/sandbox.h"

#include <signal.h>

struct stop {
    const struct home *home;
    int64_t timeout_ms;
};

static int stop_one(const char *name, void *context, struct error *err) {
    const struct stop *stop = context;
    AUTO_SANDBOX struct sandbox sandbox = { 0 };
    if (sandbox_open(stop->home, name, &sandbox, err) < 0 ||
        sandbox_stop(&sandbox, SIGTERM, stop->timeout_ms, err) < 0)
        return -err->code;
    return report_line(name, err);
}

int cmd_stop(int argc, char **argv, struct error *err) {
    const char *timeout = NULL;
    const struct option_row options[] = {
        { "timeout", 't', OPTION_STRING, &timeout, "SECONDS",
          "how long to wait before SIGKILL: 10, or -1 for ever" },
        { "time", 0, OPTION_STRING, &timeout, NULL, NULL },
        { 0 },
    };
    const struct usage usage = {
        .synopsis = "sandbar stop [OPTIONS] NAME...",
        .description = "Sends SIGTERM to every command in the sandboxes, and later SIGKILL.\n"
                       "Their files stay until rm.\n\n"
                       "Example:\n"
                       "  sandbar stop -t 2 work",
        .options = options,
        .min_operands = 1,
        .max_operands = SIZE_MAX,
        .flags_after_operands = true,
    };
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_HOME struct home home = { 0 };
    struct strings names = { 0 };
    int64_t seconds = SANDBOX_STOP_TIMEOUT_MS / 1000;
    if (options_parse(&usage, argc, argv, &arena, &names, err) < 0)
        return -err->code;
    if (timeout && number_parse_i64(timeout, -1, INT32_MAX, &seconds, err) < 0)
        return error_wrap(err, "--timeout");
    if (home_open(&home, err) < 0)
        return -err->code;
    return report_each(names, stop_one, &(struct stop){ &home, seconds < 0 ? -1 : seconds * 1000 });
}
