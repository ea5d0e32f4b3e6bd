/* pause and unpause. */
#include "cmd/sandbar/each_sandbox.h"
#include "cmd/sandbar/report.h"
#include "cmd/sandbar/verbs.h"
#include "sandbox/sandbox.h"

static int pause_one(struct sandbox *sandbox, const char *name, struct error *err) {
    return sandbox_set_paused(sandbox, true, err) < 0 ? -err->code : report_line(name, err);
}

static int unpause_one(struct sandbox *sandbox, const char *name, struct error *err) {
    return sandbox_set_paused(sandbox, false, err) < 0 ? -err->code : report_line(name, err);
}

int cmd_pause(int argc, char **argv, struct error *err) {
    return each_sandbox(
        "sandbar pause NAME...",
        "Freezes every process in the sandboxes until unpause. They keep their memory.\n\n"
        "Example:\n"
        "  sandbar pause work",
        pause_one, argc, argv, err);
}

int cmd_unpause(int argc, char **argv, struct error *err) {
    return each_sandbox("sandbar unpause NAME...",
                        "Lets paused sandboxes run on.\n\n"
                        "Example:\n"
                        "  sandbar unpause work",
                        unpause_one, argc, argv, err);
}
