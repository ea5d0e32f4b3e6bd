/* stop and restart. */
#include "base/number.h"
#include "cmd/options.h"
#include "cmd/sandbar/main_command.h"
#include "cmd/sandbar/report.h"
#include "cmd/sandbar/verbs.h"
#include "linux/signals.h"
#include "sandbox/sandbox.h"

struct stop {
    const struct home *home;
    int signal; /* 0 for the sandbox's own */
    int64_t timeout_ms;
    bool restart;
};

static int stop_one(const char *name, void *context, struct error *err) {
    const struct stop *stop = context;
    AUTO_SANDBOX struct sandbox sandbox = { 0 };
    if (sandbox_open(stop->home, name, &sandbox, err) < 0)
        return -err->code;
    int signal = stop->signal ?: sandbox_config_stop_signal(&sandbox.config);
    int result = stop->restart ? sandbox_stop_for_restart(&sandbox, signal, stop->timeout_ms, err)
                               : sandbox_stop(&sandbox, signal, stop->timeout_ms, err);
    if (result < 0)
        return result;
    return stop->restart ? main_command_resume(stop->home, name, err) : report_line(name, err);
}

static int stop_each(struct usage usage, bool restart, int argc, char **argv, struct error *err) {
    const char *timeout = NULL, *signal_name = NULL;
    const struct option_row options[] = {
        { "signal", 's', OPTION_STRING, &signal_name, "SIGNAL", "what to send first" },
        { "timeout", 't', OPTION_STRING, &timeout, "SECONDS",
          "how long to wait before SIGKILL: 10, or -1 for ever" },
        { "time", 0, OPTION_STRING, &timeout, NULL, NULL },
        { 0 },
    };
    usage.options = options;
    usage.min_operands = 1;
    usage.max_operands = SIZE_MAX;
    usage.flags_after_operands = true;
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_HOME struct home home = { 0 };
    struct strings names = { 0 };
    int64_t seconds = SANDBOX_STOP_TIMEOUT_MS / 1000;
    if (options_parse(&usage, argc, argv, &arena, &names, err) < 0)
        return -err->code;
    if (timeout && number_parse_i64(timeout, -1, INT32_MAX, &seconds, err) < 0)
        return error_wrap(err, "--timeout");
    int signal = signal_name ? signal_parse(signal_name, err) : 0;
    if (signal < 0)
        return error_wrap(err, "--signal");
    if (home_open(&home, err) < 0)
        return -err->code;
    struct stop stop = { &home, signal, seconds < 0 ? -1 : seconds * 1000, restart };
    return report_each(names, stop_one, &stop);
}

int cmd_stop(int argc, char **argv, struct error *err) {
    const struct usage usage = {
        .synopsis = "sandbar stop [OPTIONS] NAME...",
        .description = "Sends SIGTERM to every command in the sandboxes, and later SIGKILL.\n"
                       "Their files stay until rm.\n\n"
                       "Example:\n"
                       "  sandbar stop -t 2 work",
    };
    return stop_each(usage, false, argc, argv, err);
}

int cmd_restart(int argc, char **argv, struct error *err) {
    const struct usage usage = {
        .synopsis = "sandbar restart [OPTIONS] NAME...",
        .description =
            "Stops sandboxes and starts them again. Their files stay, even with --rm.\n\n"
            "Example:\n"
            "  sandbar restart -t 2 work",
    };
    return stop_each(usage, true, argc, argv, err);
}
