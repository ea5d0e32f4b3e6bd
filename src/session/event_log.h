/* event_log.h: a session's actions and observations, kept as lines of JSON (docs/events.md). */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

#define EVENT_LOG_NAME "events.jsonl"

struct event_log {
    int fd, folder;
    off_t size;
    uint64_t count;   /* of its events, with those of earlier runs; an event's id is its place */
    uint64_t added;   /* of those, in this run */
    struct error why; /* its code is not 0 once an event could not be written */
};

/* Opens HOME/sessions/APP/USER/SESSION/events.jsonl, made if it is missing, and drops an event that
 * was cut short. The caller has checked that each name is fit to be a folder's. EBUSY if another
 * run has it open. */
int event_log_open(struct event_log *log, const char *home, const char *app, const char *user,
                   const char *session, struct error *err);
/* Only after a successful open. */
void event_log_close(struct event_log *log);

/* `line` is a JSON object that starts with {"id":COUNT+1, and has a newline at its end and no
 * other. An event that cannot be written whole is not written at all, and sets `why`. */
void event_log_append(struct event_log *log, const char *line, size_t size);

/* Calls `visit` for each event, oldest first, until it returns non-zero, and returns that. The line
 * is without its newline. */
typedef int event_visitor(const char *line, size_t size, void *context, struct error *err);
int event_log_visit(const struct event_log *log, event_visitor *visit, void *context,
                    struct error *err);
