#include "snapshot/diff.h"

#include "base/text.h"
#include "cmd/sandbar/listing.h"
#include "cmd/sandbar/template.h"
#include "cmd/sandbar/verbs.h"

enum { OUTPUT_BATCH = 64 << 10 };

struct printer {
    const char *format;
    struct buffer output;
};

static int print_change(enum diff_kind kind, const char *path, void *context, struct error *err) {
    static const char *const letters[] = {
        [DIFF_CHANGED] = "C", [DIFF_ADDED] = "A", [DIFF_DELETED] = "D"
    };
    struct printer *printer = context;
    if (text_equal(printer->format, LISTING_TABLE)) {
        buffer_format(&printer->output, "%s ", letters[kind]);
        text_append_printable(&printer->output, path);
        buffer_append_text(&printer->output, "\n");
    } else {
        AUTO_BUFFER struct buffer object = { 0 };
        struct json_writer writer = json_writer_open(&object, JSON_COMPACT);
        json_begin_object(&writer, NULL);
        json_put_string(&writer, "Kind", letters[kind]);
        json_put_string(&writer, "Path", path);
        json_end_object(&writer);
        json_writer_close(&writer);
        if (template_render(printer->format, buffer_text(&object), &printer->output, err) < 0)
            return -err->code;
    }
    if (printer->output.size < OUTPUT_BATCH)
        return 0;
    int result = output_print(&printer->output, err);
    buffer_consume(&printer->output, printer->output.size);
    return result;
}

int cmd_diff(int argc, char **argv, struct error *err) {
    struct printer printer = { .format = LISTING_TABLE };
    const struct option_row options[] = { LISTING_FORMAT_ROW(&printer.format), { 0 } };
    const struct usage usage = {
        .synopsis = "sandbar diff [OPTIONS] NAME [IMAGE]",
        .description =
            "Lists the files that were added (A), changed (C) or deleted (D) since the\n"
            "sandbox's image, or since the snapshot IMAGE. Volumes are not looked at.\n\n"
            "Examples:\n"
            "  sandbar diff work\n"
            "  sandbar diff work work:1",
        .options = options,
        .min_operands = 1,
        .max_operands = 2,
        .flags_after_operands = true,
    };
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_HOME struct home home = { 0 };
    struct strings operands = { 0 };
    if (options_parse(&usage, argc, argv, &arena, &operands, err) < 0 ||
        listing_check_format(printer.format, err) < 0 || home_open(&home, err) < 0)
        return -err->code;
    int result =
        snapshot_diff(&home, operands.items[0], operands.items[1], print_change, &printer, err)
            ?: output_print(&printer.output, err);
    buffer_free(&printer.output);
    return result;
}
