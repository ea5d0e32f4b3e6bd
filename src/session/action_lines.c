#include "session/action_lines.h"

#include "base/scope.h"

#include <fcntl.h>
#include <string.h>

enum { CHUNK = 64 << 10, SPOOL_MAX = 1 << 30 };

static bool is_blank(const char *line, size_t size) {
    size_t i = size >= 3 && memcmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (i < size && (line[i] == ' ' || line[i] == '\t' || line[i] == '\r'))
        i++;
    return i == size;
}

static bool is_spooling(const struct action_lines *lines) {
    return lines->spool_read < lines->spool_written;
}

enum line_status action_lines_next(struct action_lines *lines, const char **line, size_t *size) {
    struct buffer *text = &lines->text;
    for (;;) {
        buffer_consume(text, lines->lent);
        lines->lent = 0;
        *line = buffer_text(text);
        const char *newline = memchr(*line + lines->searched, '\n', text->size - lines->searched);
        bool over = lines->ended && !is_spooling(lines), was_skipping = lines->skipping;
        *size = newline ? (size_t)(newline - *line) : text->size;
        if (!newline && *size == 0)
            return over ? LINE_NO_MORE : LINE_NEEDS_INPUT;
        if (!newline && !over && !was_skipping && *size <= lines->limit) {
            lines->searched = *size;
            return LINE_NEEDS_INPUT;
        }
        lines->searched = 0;
        lines->lent = *size + (newline != NULL);
        lines->skipping = !newline;
        if (!was_skipping && *size > lines->limit)
            return LINE_TOO_LONG;
        if (!was_skipping && !is_blank(*line, *size))
            return LINE_READY;
    }
}

bool action_lines_has_more(const struct action_lines *lines) {
    return lines->text.size > lines->lent || is_spooling(lines);
}

int action_lines_source(const struct action_lines *lines) {
    return is_spooling(lines) ? lines->spool : lines->input;
}

/* A socket is reset when its peer leaves with answers unread. */
static ssize_t read_input(struct action_lines *lines, char *chunk, struct error *err) {
    ssize_t got = read(lines->input, chunk, CHUNK);
    if (got < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNRESET)
        return error_errno(err, "read the actions");
    lines->ended = got == 0 || (got < 0 && errno == ECONNRESET);
    return MAX(got, 0);
}

int action_lines_fill(struct action_lines *lines, struct error *err) {
    char *room = buffer_reserve(&lines->text, CHUNK);
    ssize_t got = 0;
    if (!is_spooling(lines)) {
        got = read_input(lines, room, err);
    } else {
        got = pread(lines->spool, room, CHUNK, lines->spool_read);
        if (got <= 0)
            return error_set(err, got < 0 ? errno : EIO, "read the actions that were put by: %m");
        lines->spool_read += got;
        if (!is_spooling(lines)) {
            drop_fd(&lines->spool);
            lines->spool_read = lines->spool_written = 0;
        }
    }
    if (got < 0)
        return (int)got;
    buffer_commit(&lines->text, (size_t)got);
    return 0;
}

int action_lines_ahead_source(const struct action_lines *lines) {
    bool has_room = !lines->spool_failed && lines->spool_written < SPOOL_MAX;
    return has_room && !lines->ended ? lines->input : -1;
}

int action_lines_read_ahead(struct action_lines *lines, struct error *err) {
    if (lines->spool < 0)
        lines->spool = openat(lines->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    lines->spool_failed = lines->spool < 0;
    char chunk[CHUNK];
    ssize_t got = lines->spool_failed ? 0 : read_input(lines, chunk, err);
    if (got <= 0)
        return (int)got;
    ssize_t written = pwrite(lines->spool, chunk, (size_t)got, lines->spool_written);
    if (written != got)
        return error_set(err, written < 0 ? errno : ENOSPC, "put actions by: %m");
    lines->spool_written += got;
    return 0;
}

void action_lines_close(struct action_lines *lines) {
    buffer_free(&lines->text);
    drop_fd(&lines->spool);
}
