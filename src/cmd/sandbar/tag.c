#include "cmd/options.h"
#include "cmd/sandbar/verbs.h"
#include "image/catalog.h"

int cmd_tag(int argc, char **argv, struct error *err) {
    const struct usage usage = {
        .synopsis = "sandbar tag IMAGE NAME[:TAG]",
        .description = "Gives an image one more name. An image that had the name stays until it\n"
                       "is pruned.\n\n"
                       "Example:\n"
                       "  sandbar tag debian:12 stable",
        .min_operands = 2,
        .max_operands = 2,
        .flags_after_operands = true,
    };
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_HOME struct home home = { 0 };
    struct strings operands = { 0 };
    if (options_parse(&usage, argc, argv, &arena, &operands, err) < 0 || home_open(&home, err) < 0)
        return -err->code;
    return catalog_tag(&home, operands.items[0], operands.items[1], err);
}
