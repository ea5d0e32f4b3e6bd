#include "supervisor/spawn.h"

#include "base/scope.h"
#include "linux/environment.h"
#include "linux/program.h"
#include "linux/terminal.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

enum { CHILD_STACK_SIZE = 128 << 10, NUDGE_MS = 20 };

/* The child shares the supervisor's memory, errno included, so it allocates nothing. */
struct child {
    const struct spawn_plan *plan;
    struct error *err;
    int exit_code; /* 0 unless it has failed */
};

static int adopt_stdio(const struct spawn_plan *plan, struct error *err) {
    if (setsid() < 0)
        return error_errno(err, "start a session");
    if (plan->terminal)
        return terminal_adopt(plan->stdio[0], err);
    for (int fd = 0; fd < 3; fd++)
        if (dup2(plan->stdio[fd], fd) < 0)
            return error_errno(err, "set up descriptor %d", fd);
    return 0;
}

/* The kernel takes every capability away when the uid stops being 0. */
static int become(const struct account *account, struct error *err) {
    bool same = account->uid == geteuid() && account->gid == getegid();
    /* Without privilege, a user can still ask to be who they are. */
    if (setgroups(account->groups.count, account->groups.items) < 0 && !(same && errno == EPERM))
        return error_errno(err, "set the groups of user %u", account->uid);
    if (setresgid(account->gid, account->gid, account->gid) < 0)
        return error_errno(err, "switch to group %u", account->gid);
    if (setresuid(account->uid, account->uid, account->uid) < 0)
        return error_errno(err, "switch to user %u", account->uid);
    return 0;
}

/* As under Docker, a job starts in a folder that either root or its own user can enter. */
static int assume_settings(const struct resolved_settings *settings, struct error *err) {
    bool entered = !settings->directory || chdir(settings->directory) == 0;
    if (settings->switches_user && become(&settings->account, err) < 0)
        return -err->code;
    if (!entered && chdir(settings->directory) < 0)
        return error_errno(err, "working directory %s", settings->directory);
    return 0;
}

static int execute(const struct spawn_plan *plan, struct error *err) {
    struct strings environment = plan->settings.environment;
    const char *name = plan->arguments.items[0];
    char path[PATH_MAX];
    if (program_find(name, environment_get(environment, "PATH"), path, err) < 0)
        return -err->code;
    setrlimit(RLIMIT_NOFILE, &plan->file_limit);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(path, (char *const *)plan->arguments.items, (char *const *)environment.items);
    if (errno == ENOENT)
        return error_set(err, ENOENT, "exec %s: its interpreter or loader is missing: %m", path);
    return error_errno(err, "exec %s", path);
}

static int run_child(void *context) {
    struct child *child = context;
    int exit_code = EXIT_CANNOT_RUN;
    if (adopt_stdio(child->plan, child->err) == 0 &&
        assume_settings(&child->plan->settings, child->err) == 0) {
        int status = execute(child->plan, child->err);
        if (status == -ENOENT || status == -ENOTDIR)
            exit_code = EXIT_NOT_FOUND;
    }
    child->exit_code = exit_code;
    return exit_code;
}

/* This is vfork()'s wait, but for one thing: a job that stops the child with `kill -STOP -1`
 * cannot hold the supervisor. Neither call touches errno unless it fails. */
static void wait_until_executed(pid_t pid, int closed_on_exec) {
    while (poll(&(struct pollfd){ .fd = closed_on_exec }, 1, NUDGE_MS) <= 0)
        kill(pid, SIGCONT);
}

pid_t spawn(const struct spawn_plan *plan, int *exit_code, struct error *err) {
    static _Alignas(16) char stack[CHILD_STACK_SIZE];
    *exit_code = EXIT_CANNOT_RUN;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "create a pipe");
    AUTO_FD int executed = ends[0];
    struct child child = { .plan = plan, .err = err };
    pid_t pid = clone(run_child, stack + sizeof stack, CLONE_VM | SIGCHLD, &child);
    close(ends[1]);
    if (pid < 0 && errno == EAGAIN)
        return error_errno(err, "start a process: the limit on processes has been reached");
    if (pid < 0)
        return error_errno(err, "start a process");
    wait_until_executed(pid, executed);
    /* A change of user resets the flag, on the memory that was shared. */
    if (plan->settings.switches_user)
        prctl(PR_SET_DUMPABLE, 0);
    *exit_code = child.exit_code;
    return child.exit_code ? -err->code : pid;
}
