#include "cmd/options.h"
#include "cmd/sandbar/main_command.h"
#include "cmd/sandbar/report.h"
#include "cmd/sandbar/verbs.h"

#include <errno.h>

static int start_one(const char *name, void *home, struct error *err) {
    return main_command_resume(home, name, err);
}

static int start_attached(const struct home *home, const char *name, bool input,
                          struct error *err) {
    AUTO_SANDBOX struct sandbox sandbox = { 0 };
    AUTO_LAUNCHER struct launcher launcher = { 0 };
    if (sandbox_open(home, name, &sandbox, err) < 0)
        return -err->code;
    if (sandbox.config.idle)
        return error_set(err, EINVAL,
                         "sandbox %s has no command to attach to; start it without -a and -i",
                         name);
    if (launcher_resume(home, name, &launcher, err) < 0)
        return -err->code;
    if (!launcher.monitor)
        return error_set(err, EALREADY, "sandbox %s is running already; run 'sandbar logs -f %s'",
                         name, name);
    return main_command_attach(&launcher, input, err);
}

int cmd_start(int argc, char **argv, struct error *err) {
    bool attach = false, input = false;
    const struct option_row options[] = {
        { "attach", 'a', OPTION_FLAG, &attach, NULL, "show its output, and exit with its status" },
        { "interactive", 'i', OPTION_FLAG, &input, NULL,
          "also pass standard input on, if it was made with -i" },
        { 0 },
    };
    const struct usage usage = {
        .synopsis = "sandbar start [OPTIONS] NAME...",
        .description =
            "Starts created or stopped sandboxes, with their files, options and command.\n\n"
            "Example:\n"
            "  sandbar start work",
        .options = options,
        .min_operands = 1,
        .max_operands = SIZE_MAX,
        .flags_after_operands = true,
    };
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_HOME struct home home = { 0 };
    struct strings names = { 0 };
    if (options_parse(&usage, argc, argv, &arena, &names, err) < 0 || home_open(&home, err) < 0)
        return -err->code;
    if (!attach && !input)
        return report_each(names, start_one, &home);
    if (names.count > 1)
        return error_set(err, EINVAL, "-a and -i take only one sandbox");
    return start_attached(&home, names.items[0], input, err);
}
