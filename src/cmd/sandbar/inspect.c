#include "base/text.h"
#include "cmd/options.h"
#include "cmd/sandbar/report.h"
#include "cmd/sandbar/template.h"
#include "cmd/sandbar/verbs.h"
#include "cmd/table.h"
#include "sandbox/describe.h"

struct inspection {
    const struct home *home;
    const char *template; /* NULL for the array */
    struct json_writer array;
    struct buffer *output;
};

static int inspect_one(const char *name, void *context, struct error *err) {
    struct inspection *inspection = context;
    AUTO_SANDBOX struct sandbox sandbox = { 0 };
    if (sandbox_open(inspection->home, name, &sandbox, err) < 0)
        return -err->code;
    if (!inspection->template) {
        describe_sandbox(&sandbox, &inspection->array);
        return 0;
    }
    AUTO_BUFFER struct buffer object = { 0 };
    struct json_writer writer = json_writer_open(&object, JSON_COMPACT);
    describe_sandbox(&sandbox, &writer);
    json_writer_close(&writer);
    return template_render(inspection->template, buffer_text(&object), inspection->output, err);
}

static int inspect_as_array(struct inspection *inspection, struct strings names,
                            enum json_layout layout) {
    inspection->array = json_writer_open(inspection->output, layout);
    json_begin_array(&inspection->array, NULL);
    int status = report_each(names, inspect_one, inspection);
    json_end_array(&inspection->array);
    json_writer_close(&inspection->array);
    if (layout == JSON_COMPACT)
        buffer_append_text(inspection->output, "\n");
    return status;
}

int cmd_inspect(int argc, char **argv, struct error *err) {
    const char *format = NULL;
    const struct option_row options[] = {
        { "format", 'f', OPTION_STRING, &format, "FORMAT", "json on one line, or a template" },
        { 0 },
    };
    const struct usage usage = {
        .synopsis = "sandbar inspect [OPTIONS] NAME...",
        .description = "Prints the options and the state of sandboxes, as a JSON array.\n\n"
                       "Example:\n"
                       "  sandbar inspect -f '{{.State.ExitCode}}' work",
        .options = options,
        .min_operands = 1,
        .max_operands = SIZE_MAX,
        .flags_after_operands = true,
    };
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_HOME struct home home = { 0 };
    struct strings names = { 0 };
    if (options_parse(&usage, argc, argv, &arena, &names, err) < 0 || home_open(&home, err) < 0)
        return -err->code;

    AUTO_BUFFER struct buffer output = { 0 };
    struct inspection inspection = { .home = &home, .output = &output };
    if (!text_equal(format, "json"))
        inspection.template = format;
    int status = inspection.template
                     ? report_each(names, inspect_one, &inspection)
                     : inspect_as_array(&inspection, names, format ? JSON_COMPACT : JSON_INDENTED);
    return output_print(&output, err) < 0 ? -err->code : status;
}
