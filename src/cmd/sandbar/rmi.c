#include "base/scope.h"
#include "cmd/options.h"
#include "cmd/sandbar/report.h"
#include "cmd/sandbar/verbs.h"
#include "cmd/table.h"
#include "image/catalog.h"

#include <errno.h>

struct request {
    const struct home *home;
    bool force;
};

static int remove_image(const char *reference, void *context, struct error *err) {
    const struct request *request = context;
    AUTO_ARENA struct arena arena = { 0 };
    struct removal removal;
    int result = catalog_remove(request->home, reference, request->force, &arena, &removal, err);
    if (result < 0)
        return result == -ENOENT && request->force ? 0 : result;
    AUTO_BUFFER struct buffer output = { 0 };
    FOR_EACH(tag, removal.untagged) {
        AUTO_FREE char *name = image_name_format(&tag->name);
        buffer_format(&output, "Untagged: %s\n", name);
    }
    if (removal.deleted)
        buffer_format(&output, "Deleted: " DIGEST_PREFIX "%s\n", removal.id.hex);
    return output_print(&output, err);
}

int cmd_rmi(int argc, char **argv, struct error *err) {
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_HOME struct home home = { 0 };
    struct request request = { .home = &home };
    const struct option_row options[] = {
        { "force", 'f', OPTION_FLAG, &request.force, NULL,
          "remove the name even if a sandbox uses the image; ignore a missing one" },
        { 0 },
    };
    const struct usage usage = {
        .synopsis = "sandbar rmi [OPTIONS] IMAGE...",
        .description =
            "Removes images, by name or id. The files of an image stay for as long as a\n"
            "sandbox uses it.\n\n"
            "Example:\n"
            "  sandbar rmi work:1 work:2",
        .options = options,
        .min_operands = 1,
        .max_operands = SIZE_MAX,
        .flags_after_operands = true,
    };
    struct strings references = { 0 };
    if (options_parse(&usage, argc, argv, &arena, &references, err) < 0 ||
        home_open(&home, err) < 0)
        return -err->code;
    return report_each(references, remove_image, &request);
}
