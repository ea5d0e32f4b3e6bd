/* sandbar: the command for people and agents. */
#include "config.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/sandbar/report.h"
#include "cmd/sandbar/verbs.h"
#include "cmd/table.h"
#include "protocol/job.h"

#include <errno.h>

static const struct verb {
    const char *name, *summary;
    int (*run)(int argc, char **argv, struct error *err);
} verbs[] = {
    { "run", "run a command in a new sandbox", cmd_run },
    { "up", "start an idle sandbox and print its name", cmd_up },
    { "exec", "run a command in a running sandbox", cmd_exec },
    { "sh", "run a script in a sandbox's persistent shell", cmd_sh },
    { "session", "answer an agent's actions in a sandbox of its own", cmd_session },
    { "input", "send input to a running job", cmd_input },
    { "patch", "apply a unified diff in a sandbox", cmd_patch },
    { "call", "call an action of a sandbox's plugin", cmd_call },
    { "cp", "copy files to or from a sandbox", cmd_cp },
    { "jobs", "list the commands in a sandbox", cmd_jobs },
    { "logs", "show the output of a sandbox or a job", cmd_logs },
    { "kill", "kill or signal a sandbox or a job", cmd_kill },
    { "read", "print a file in a sandbox", cmd_read },
    { "write", "replace a file in a sandbox, or some of its lines", cmd_write },
    { "ls", "list a folder in a sandbox", cmd_ls },
    { "mkdir", "make a folder in a sandbox", cmd_mkdir },
    { "ps", "list sandboxes", cmd_ps },
    { "inspect", "show all about sandboxes or images, as JSON", cmd_inspect },
    { "stats", "show what sandboxes use", cmd_stats },
    { "create", "make a sandbox without starting it", cmd_create },
    { "start", "start created or stopped sandboxes", cmd_start },
    { "stop", "stop sandboxes and keep their files", cmd_stop },
    { "restart", "stop sandboxes and start them again", cmd_restart },
    { "port", "list or change a sandbox's published ports", cmd_port },
    { "pause", "freeze sandboxes", cmd_pause },
    { "unpause", "let paused sandboxes run on", cmd_unpause },
    { "wait", "wait until sandboxes stop, and print their statuses", cmd_wait },
    { "rollback", "put a sandbox back on a snapshot", cmd_rollback },
    { "fork", "start an independent twin of a sandbox", cmd_fork },
    { "rm", "remove sandboxes", cmd_rm },
    { "snapshot", "make an image of a sandbox's files", cmd_snapshot },
    { "diff", "list the files that a sandbox has changed", cmd_diff },
    { "pull", "download an image from a registry", cmd_pull },
    { "import", "make an image from a tar archive", cmd_import },
    { "load", "add the images that Docker or Podman saved", cmd_load },
    { "images", "list images", cmd_images },
    { "history", "list the steps that made an image", cmd_history },
    { "tag", "give an image one more name", cmd_tag },
    { "save", "write images as an archive", cmd_save },
    { "rmi", "remove images", cmd_rmi },
    { "prune", "remove unused images", cmd_prune },
    { "image", "the commands for images, as Docker groups them", cmd_image },
    { "plugin", "install, list and remove plugins", cmd_plugin },
    { "register", "add sandbar-runtime to Docker, Podman or containerd", cmd_register },
    { "mcp", "serve a sandbox's tools to an MCP client", cmd_mcp },
    { "bridge", "hold a sandbox for a session that comes through ssh", cmd_bridge },
    { "serve", "serve Docker's API on a Unix socket", cmd_serve },
    { "doctor", "say what this host lacks, and how to fix it", cmd_doctor },
};

static int print_help(struct error *err) {
    AUTO_BUFFER struct buffer help = { 0 };
    buffer_append_text(&help, "Usage: sandbar COMMAND [OPTIONS] ...\n\n"
                              "Runs code that nobody has vetted, in any container image.\n\n"
                              "Commands:\n");
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        buffer_format(&help, "  %-9s %s\n", verbs[i].name, verbs[i].summary);
    buffer_append_text(&help, "\nExamples:\n"
                              "  sandbar run --rm base echo hello\n"
                              "  sandbar up --name work --memory 512m -v \"$PWD:/workspace\" base\n"
                              "  sandbar exec -it work bash\n"
                              "  sandbar rm -f work\n\n"
                              "'sandbar COMMAND --help' describes a command, and --version gives "
                              "the version.\nSANDBAR_HOME names the store.\n");
    return output_print(&help, err);
}

static int run_verb(int argc, char **argv, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (text_equal(argv[0], verbs[i].name))
            return verbs[i].run(argc, argv, err);
    return error_set(err, EINVAL, "unknown %s '%s'; see 'sandbar --help'",
                     argv[0][0] == '-' ? "flag" : "command", argv[0]);
}

static int dispatch(int argc, char **argv, struct error *err) {
    const char *first = argc > 0 ? argv[0] : "--help";
    if (text_equal(first, "help") && argc > 1)
        return run_verb(2, (char *[]){ argv[1], "--help", NULL }, err);
    if (text_equal(first, "--help") || text_equal(first, "-h") || text_equal(first, "help"))
        return print_help(err);
    if (text_equal(first, "--version") || text_equal(first, "-v") || text_equal(first, "version"))
        return report_line("sandbar version " PACKAGE_VERSION, err);
    return run_verb(argc, argv, err);
}

static void show_warning(enum log_level level, const char *text) {
    (void)level;
    report_problem(text);
}

int main(int argc, char **argv) {
    struct error err = { 0 };
    log_set_sink(show_warning, LOG_LEVEL_WARNING);
    int status = fd_reserve_stdio(&err);
    if (status >= 0)
        status = dispatch(argc - 1, argv + 1, &err);
    if (status >= 0)
        return status;
    report_problem(err.text);
    return EXIT_SANDBAR_FAILED;
}
