/* `read`, `write`, `list_dir` and `apply_patch`. The supervisor keeps them beneath the workspace.
 */
#include "session/handlers.h"

#include "base/text.h"
#include "client/files.h"
#include "client/patch.h"
#include "wire/characters.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

enum { READ_MAX = 16 << 20 };

struct file_args {
    const char *path;
    struct line_range lines;
    const struct json *content;
};

static const struct json_field write_fields[] = {
    { "content", json_bytes, offsetof(struct file_args, content), .required = true },
    { "path", json_string, offsetof(struct file_args, path), .required = true },
    { "start", json_i64, .offset = offsetof(struct file_args, lines.start) },
    { "end", json_i64, .offset = offsetof(struct file_args, lines.end) },
    { 0 },
};
static const struct json_field *const read_fields = write_fields + 1;

static struct files in_workspace(const struct call *call) {
    const struct tools_options *options = &call->tools->options;
    return (struct files){ options->client,
                           .scope = { .directory = options->workspace,
                                      .beneath = options->workspace,
                                      .timeout_ms = options->command_timeout_ms } };
}

static int decode(struct call *call, const struct json_field *fields, struct file_args *args,
                  struct error *err) {
    *args = (struct file_args){ .lines = ALL_LINES };
    if (call_decode(call, fields, args, err) < 0)
        return -err->code;
    return line_range_check(args->lines, err);
}

static int finish(struct call *call, const struct files *files, const char *path, int status) {
    call->remote_errno = files->remote_errno;
    observation_put_string(call->out, "path", path);
    return status;
}

static void note_cut(struct observation *out, struct line_range lines, uint64_t file_size,
                     size_t shown) {
    observation_note(out,
                     "cut at the limit of 16 MiB; the file has %" PRIu64
                     " bytes; read the rest with start and end",
                     file_size);
    observation_put_bool(out, "truncated", true);
    if (lines.start == 0 && lines.end == LINES_TO_END)
        observation_put_number(out, "omitted_bytes", (int64_t)(file_size - shown));
}

int tool_read(struct call *call, struct error *err) {
    struct file_args args;
    if (decode(call, read_fields, &args, err) < 0)
        return -err->code;
    struct files files = in_workspace(call);
    AUTO_BUFFER struct buffer text = { 0 };
    struct read_summary summary = { 0 };
    int status = files_read(&files, args.path, args.lines, READ_MAX, &text, &summary, err);
    size_t shown = summary.truncated ? characters_whole(buffer_text(&text), text.size) : text.size;
    observation_append(call->out, text.data, shown);
    if (summary.truncated)
        note_cut(call->out, args.lines, summary.file_size, shown);
    return finish(call, &files, args.path, status);
}

int tool_write(struct call *call, struct error *err) {
    struct file_args args;
    if (decode(call, write_fields, &args, err) < 0)
        return -err->code;
    struct files files = in_workspace(call);
    int status =
        files_write(&files, args.path, args.lines, args.content->text, args.content->size, err);
    return finish(call, &files, args.path, status);
}

/* Escaped, so that a name cannot pass for two. */
static int add_entry(const struct file_entry *entry, void *output, struct error *err) {
    (void)err;
    AUTO_BUFFER struct buffer line = { 0 };
    text_append_printable(&line, entry->name);
    buffer_append_text(&line, S_ISDIR(entry->mode) ? "/\n" : "\n");
    clip_add(output, line.data, line.size);
    return 0;
}

int tool_list_dir(struct call *call, struct error *err) {
    static const struct json_field fields[] = { { "path", json_string, .offset = 0 }, { 0 } };
    const char *path = ".";
    if (call_decode(call, fields, &path, err) < 0)
        return -err->code;
    struct files files = in_workspace(call);
    int status = files_list(&files, *path ? path : ".", add_entry, &call->output, err);
    clip_give(&call->output, call->out);
    return finish(call, &files, path, status);
}

static void add_report_line(struct clip *output, const char *first, const char *from,
                            const char *last) {
    AUTO_BUFFER struct buffer line = { 0 };
    text_append_printable(&line, first);
    buffer_append_text(&line, " ");
    if (from) {
        text_append_printable(&line, from);
        buffer_append_text(&line, " -> ");
    }
    text_append_printable(&line, last);
    buffer_append_text(&line, "\n");
    clip_add(output, line.data, line.size);
}

int tool_apply_patch(struct call *call, struct error *err) {
    static const struct json_field fields[] = { { "patch", json_bytes, .required = true }, { 0 } };
    const struct json *patch = NULL;
    if (call_decode(call, fields, &patch, err) < 0)
        return -err->code;
    struct files files = in_workspace(call);
    struct patch_report report;
    if (client_patch(files.client, &(struct patch_request){ .scope = files.scope }, patch->text,
                     patch->size, &call->out->arena, &report, err) < 0)
        return -err->code;
    FOR_EACH(file, report.files)
        add_report_line(&call->output, file->action, file->from, file->path);
    FOR_EACH(note, report.notes)
        add_report_line(&call->output, "note:", NULL, *note);
    clip_give(&call->output, call->out);
    return 0;
}
