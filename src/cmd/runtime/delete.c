#include "cmd/runtime/verbs.h"

int cmd_delete(struct runtime *runtime, int argc, char **argv, struct error *err) {
    bool force = false;
    const struct option_row options[] = {
        { "force", 'f', OPTION_FLAG, &force, NULL, "kill it first; an unknown id is no error" },
        { 0 },
    };
    const struct usage usage = {
        .synopsis = "sandbar-runtime delete [OPTIONS] ID",
        .description = "Removes a container that is stopped, or was never started.\n\n"
                       "Example:\n"
                       "  sandbar-runtime delete --force web",
        .options = options,
        .min_operands = 1,
        .max_operands = 1,
        .flags_after_operands = true,
    };
    struct strings operands;
    if (options_parse(&usage, argc, argv, &runtime->arena, &operands, err) < 0)
        return -err->code;
    return container_delete(runtime->root, operands.items[0], force, err);
}
