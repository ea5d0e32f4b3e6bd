/* Replaces a file, or some of its lines, with the request's input. */
#include "base/text.h"
#include "files/operations.h"

#include "base/memory.h"
#include "base/scope.h"
#include "files/line_reader.h"
#include "files/replacement.h"

#include <fcntl.h>
#include <string.h>

enum { MARK_SIZE = sizeof BYTE_ORDER_MARK - 1, INPUT_BLOCK = 128 << 10 };

struct write_request {
    struct file_scope scope;
    const char *path;
    int64_t start;
    struct optional_i64 end;
};

static const struct json_field fields[] = {
    FILE_SCOPE_FIELDS,
    { "path", json_string, offsetof(struct write_request, path), .required = true },
    { "start", json_i64, .offset = offsetof(struct write_request, start) },
    { "end", json_optional_i64, .offset = offsetof(struct write_request, end) },
    { 0 },
};

struct edit {
    struct worker *worker;
    struct replacement *replacement;
    struct line_reader *old;
    uint64_t size; /* of the new file so far */
    bool mid_line;
};

static int put(struct edit *edit, const char *data, size_t size, struct error *err) {
    edit->size += size;
    if (size > 0)
        edit->mid_line = data[size - 1] != '\n';
    return replacement_write(edit->replacement, data, size, err);
}

static int finish_line(struct edit *edit, bool crlf, struct error *err) {
    const char *ending = crlf ? "\r\n" : "\n";
    return edit->mid_line ? put(edit, ending, strlen(ending), err) : 0;
}

enum fate { KEEP, DROP };

static int pass_old(struct edit *edit, int64_t end, enum fate fate, struct error *err) {
    const char *data = NULL;
    ssize_t size;
    while ((size = line_reader_next(edit->old, end, &data, err)) > 0)
        if (worker_check_cancelled(edit->worker, err) < 0 ||
            (fate == KEEP && put(edit, data, (size_t)size, err) < 0))
            return -err->code;
    return (int)size;
}

static int copy_input(struct edit *edit, struct error *err) {
    AUTO_FREE char *block = xcalloc(1, INPUT_BLOCK);
    ssize_t size;
    while ((size = worker_read(edit->worker, block, INPUT_BLOCK, err)) > 0)
        if (put(edit, block, (size_t)size, err) < 0)
            return -err->code;
    return (int)size;
}

static bool has_mark(const char *data, ssize_t size) {
    return size >= MARK_SIZE && memcmp(data, BYTE_ORDER_MARK, MARK_SIZE) == 0;
}

/* The input goes on a line of its own, and a byte order mark stays in front, once. */
static int start_input(struct edit *edit, struct error *err) {
    char first[MARK_SIZE];
    ssize_t size = 0, got = 1;
    for (; size < MARK_SIZE && got > 0; size += got)
        if ((got = worker_read(edit->worker, first + size, MARK_SIZE - (size_t)size, err)) < 0)
            return -err->code;
    const char *old = NULL;
    ssize_t old_size = line_reader_peek(edit->old, &old, err);
    if (old_size < 0 || (size > 0 && finish_line(edit, edit->old->crlf, err) < 0))
        return -err->code;
    if (edit->size == 0 && has_mark(old, old_size)) {
        edit->old->at += MARK_SIZE;
        if (!has_mark(first, size) && put(edit, BYTE_ORDER_MARK, MARK_SIZE, err) < 0)
            return -err->code;
        edit->mid_line = false;
    }
    return put(edit, first, (size_t)size, err);
}

static int replace_lines(struct edit *edit, struct line_range lines, struct error *err) {
    struct line_reader *old = edit->old;
    if (pass_old(edit, lines.start, KEEP, err) < 0 || start_input(edit, err) < 0 ||
        copy_input(edit, err) < 0 || pass_old(edit, lines.end, DROP, err) < 0)
        return -err->code;
    const char *rest = NULL;
    ssize_t size = line_reader_peek(old, &rest, err);
    if (size < 0)
        return (int)size;
    bool crlf = old->crlf;
    if (old->line == 0) { /* no line has been passed to tell */
        const char *feed = memchr(rest, '\n', (size_t)size);
        crlf = feed && feed > rest && feed[-1] == '\r';
    }
    bool ended_a_line = old->line > 0 && old->last == '\n';
    if ((size > 0 || ended_a_line) && finish_line(edit, crlf, err) < 0)
        return -err->code;
    return pass_old(edit, LINES_TO_END, KEEP, err);
}

static int fill(struct edit *edit, const struct place *place, struct line_range lines,
                struct error *err) {
    if (lines.start == 0 && lines.end == LINES_TO_END)
        return copy_input(edit, err);
    AUTO_FD int fd = -1;
    if (place->exists && (fd = place_open_regular(place, O_RDONLY, err)) < 0)
        return fd;
    AUTO_FREE struct line_reader *old = line_reader_new(fd, place->path);
    edit->old = old;
    return replace_lines(edit, lines, err);
}

static int run(struct worker *worker, const void *body, struct error *err) {
    const struct write_request *request = body;
    struct line_range lines = { request->start,
                                request->end.set ? request->end.value : LINES_TO_END };
    AUTO_PLACE struct place place = PLACE_INIT;
    AUTO_REPLACEMENT struct replacement replacement = { 0 };
    struct edit edit = { worker, .replacement = &replacement };
    if (line_range_check(lines, err) < 0 || worker_hold_signals(worker, err) < 0 ||
        place_find(request->scope.beneath, request->path, PLACE_FOLLOW, &place, err) < 0 ||
        replacement_begin(&replacement, &place, DEFFILEMODE, err) < 0 ||
        fill(&edit, &place, lines, err) < 0 || replacement_commit(&replacement, err) < 0)
        return -err->code;
    json_put_u64(worker->result, "size", edit.size);
    return 0;
}

const struct file_operation write_operation = { "write", fields, sizeof(struct write_request),
                                                .takes_input = true, .run = run };
