#include "cmd/options.h"
#include "cmd/sandbar/report.h"
#include "cmd/sandbar/verbs.h"
#include "sandbox/sandbox.h"

#include <errno.h>

struct removal {
    const struct home *home;
    bool force;
};

static int remove_one(const char *name, void *context, struct error *err) {
    const struct removal *removal = context;
    AUTO_SANDBOX struct sandbox sandbox = { 0 };
    if (sandbox_open(removal->home, name, &sandbox, err) < 0)
        return removal->force && err->code == ENOENT ? 0 : -err->code;
    if (sandbox_remove(&sandbox, removal->force, err) < 0)
        return -err->code;
    return report_line(name, err);
}

int cmd_rm(int argc, char **argv, struct error *err) {
    AUTO_HOME struct home home = { 0 };
    struct removal removal = { .home = &home };
    const struct option_row options[] = {
        { "force", 'f', OPTION_FLAG, &removal.force, NULL,
          "kill one that is running, and pass over one that is missing" },
        { 0 },
    };
    const struct usage usage = {
        .synopsis = "sandbar rm [OPTIONS] NAME...",
        .description = "Removes sandboxes and their files. Volumes are left alone.\n\n"
                       "Example:\n"
                       "  sandbar rm -f $(sandbar ps -aq)",
        .options = options,
        .min_operands = 1,
        .max_operands = SIZE_MAX,
        .flags_after_operands = true,
    };
    AUTO_ARENA struct arena arena = { 0 };
    struct strings names = { 0 };
    if (options_parse(&usage, argc, argv, &arena, &names, err) < 0 || home_open(&home, err) < 0)
        return -err->code;
    return report_each(names, remove_one, &removal);
}
