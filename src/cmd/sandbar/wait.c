#include "cmd/sandbar/each_sandbox.h"
#include "cmd/sandbar/report.h"
#include "cmd/sandbar/verbs.h"
#include "sandbox/sandbox.h"

static int wait_one(struct sandbox *sandbox, const char *name, struct error *err) {
    (void)name;
    if (sandbox_wait(sandbox, err) < 0)
        return -err->code;
    return report_line(arena_format(&sandbox->arena, "%d", sandbox->state.exit_code), err);
}

int cmd_wait(int argc, char **argv, struct error *err) {
    return each_sandbox("sandbar wait NAME...",
                        "Waits until each sandbox has stopped, and prints its exit status.\n\n"
                        "Example:\n"
                        "  sandbar wait job",
                        wait_one, argc, argv, err);
}
