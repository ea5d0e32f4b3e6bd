#include "base/text.h"
#include "cmd/sandbar/verbs.h"
#include "cmd/table.h"

#include <errno.h>

/* One with no summary is accepted and not listed. */
static const struct alias {
    const char *name, *verb, *summary;
    int (*run)(int argc, char **argv, struct error *err);
} aliases[] = {
    { "ls", "images", "list images", cmd_images },
    { "list", "images", NULL, cmd_images },
    { "inspect", "image inspect", "show all about images, as JSON", cmd_image_inspect },
    { "history", "history", "list the steps that made an image", cmd_history },
    { "import", "import", "make an image from a tar archive", cmd_import },
    { "save", "save", "write images as an archive", cmd_save },
    { "tag", "tag", "give an image one more name", cmd_tag },
    { "rm", "rmi", "remove images", cmd_rmi },
    { "remove", "rmi", NULL, cmd_rmi },
    { "prune", "prune", "remove unused images", cmd_prune },
};

static int print_help(struct error *err) {
    AUTO_BUFFER struct buffer help = { 0 };
    buffer_append_text(&help, "Usage: sandbar image COMMAND [OPTIONS] ...\n\n"
                              "The commands for images, as Docker groups them.\n\nCommands:\n");
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (aliases[i].summary)
            buffer_format(&help, "  %-9s %s\n", aliases[i].name, aliases[i].summary);
    buffer_append_text(&help, "\nExample:\n  sandbar image ls\n");
    return output_print(&help, err);
}

int cmd_image(int argc, char **argv, struct error *err) {
    if (argc < 2 || text_equal(argv[1], "--help") || text_equal(argv[1], "-h"))
        return print_help(err);
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (text_equal(argv[1], aliases[i].name)) {
            argv[1] = (char *)aliases[i].verb;
            return aliases[i].run(argc - 1, argv + 1, err);
        }
    return error_set(err, EINVAL, "unknown command 'image %s'; see 'sandbar image --help'",
                     argv[1]);
}
