#include "base/scope.h"
#include "client/attach.h"
#include "cmd/sandbar/report.h"
#include "cmd/sandbar/sandbox_flags.h"
#include "cmd/sandbar/verbs.h"
#include "sandbox/launcher.h"
#include "sandbox/sandbox.h"

#include <signal.h>

static int run_main_command(const struct launcher *launcher, bool detach, struct job_result *result,
                            struct error *err) {
    const struct sandbox_config *config = &launcher->sandbox.config;
    const struct exec_request request = { .arguments = config->command,
                                          .input = config->input,
                                          .terminal = config->terminal,
                                          .detach = detach,
                                          .main = true };
    *result = (struct job_result){ .exit_code = EXIT_SANDBAR_FAILED };
    AUTO_FD int socket = launcher_connect(launcher, err);
    return socket < 0 ? socket : attach_run(socket, &request, ATTACH_PLAIN, result, err);
}

static int give_up(struct launcher *launcher, int exit_code, struct error *err) {
    report_problem(err->text);
    if (launcher_discard(launcher, err) < 0)
        report_problem(err->text);
    return exit_code;
}

static int run_detached(struct launcher *launcher, struct error *err) {
    struct job_result result;
    if (run_main_command(launcher, true, &result, err) < 0)
        return give_up(launcher, result.exit_code, err);
    if (report_line(launcher->sandbox.name, err) < 0)
        return give_up(launcher, EXIT_SANDBAR_FAILED, err);
    launcher_release(launcher);
    return 0;
}

static int run_attached(struct launcher *launcher, struct error *err) {
    const struct sandbox *sandbox = &launcher->sandbox;
    if (!sandbox->config.auto_remove)
        launcher_release(launcher);
    struct job_result result;
    int outcome = run_main_command(launcher, false, &result, err);
    if (outcome < 0 && (result.exit_code == EXIT_NOT_FOUND || result.exit_code == EXIT_CANNOT_RUN))
        return give_up(launcher, result.exit_code, err);
    bool broken_off = outcome < 0 && outcome != -ECONNRESET;
    if (broken_off)
        report_problem(err->text);

    if (launcher_wait(launcher, broken_off ? 0 : SANDBOX_STOP_TIMEOUT_MS, err) < 0)
        return -err->code;
    /* With the supervisor gone, only the monitor can say how the command ended. */
    int exit_code = outcome == -ECONNRESET ? sandbox->state.exit_code : result.exit_code;
    if (sandbox->state.error) {
        error_set(err, EIO, "sandbox %s: %s", sandbox->name, sandbox->state.error);
        report_problem(err->text);
    } else if (sandbox->state.oom_killed && exit_code == 128 + SIGKILL) {
        report_problem(OUT_OF_MEMORY_TEXT);
    }
    return exit_code;
}

int cmd_run(int argc, char **argv, struct error *err) {
    struct sandbox_config config = { 0 };
    bool detach = false;
    const struct option_row options[] = {
        { "detach", 'd', OPTION_FLAG, &detach, NULL, "print its name and leave it running" },
        { "interactive", 'i', OPTION_FLAG, &config.input, NULL, "pass standard input on" },
        { "tty", 't', OPTION_FLAG, &config.terminal, NULL, "give the command a terminal" },
        { "entrypoint", 0, OPTION_STRING, &config.entrypoint, "PROGRAM", "replace the image's" },
        { 0 },
    };
    const struct usage usage = {
        .synopsis = "sandbar run [OPTIONS] IMAGE [COMMAND...]",
        .description = "Runs a command in a new sandbox, which stops when the command ends.\n"
                       "IMAGE is a name in the store, a folder, or base.\n\n"
                       "Examples:\n"
                       "  sandbar run --rm -it base bash\n"
                       "  sandbar run --rm -m 256m -v \"$PWD:/workspace:ro\" base ls /workspace",
        .options = options,
        .min_operands = 1,
        .max_operands = SIZE_MAX,
    };
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_HOME struct home home = { 0 };
    AUTO_LAUNCHER struct launcher launcher = { 0 };
    if (sandbox_flags_parse(&usage, argc, argv, &arena, &config, err) < 0 ||
        home_open(&home, err) < 0 || launcher_start(&home, &config, &launcher, err) < 0)
        return -err->code;
    return detach ? run_detached(&launcher, err) : run_attached(&launcher, err);
}
