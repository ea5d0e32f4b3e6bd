/* Sends what a job's log holds from an offset on, up to where it ended when the request came. */
#include "supervisor/request.h"

#include "supervisor/job.h"

#include <errno.h>
#include <stdlib.h>

struct log_reader {
    struct supervisor *supervisor;
    struct channel *channel;
    uint32_t job; /* looked up each time: an ended job may be forgotten meanwhile */
    uint64_t offset, end, dropped;
};

static const struct json_field fields[] = {
    { "job", json_u32, offsetof(struct log_reader, job), .required = true },
    { "offset", json_u64, .offset = offsetof(struct log_reader, offset) },
    { 0 },
};

/* Returns false if it has to wait for room. */
static bool send_pieces(struct log_reader *reader, const struct job_log *log) {
    struct flow *flow = &reader->channel->flow;
    struct log_cursor cursor = { 0 };
    struct frame piece;
    while (reader->offset < reader->end && log_read(log, &cursor, reader->offset, &piece)) {
        size_t room = channel_room(reader->channel);
        if (room == 0)
            return false;
        size_t size = MIN(piece.size, room);
        link_send_data(flow->link, flow->channel, piece.stream, piece.data, size);
        flow->credit -= size;
        reader->offset += size;
    }
    return true;
}

static void resume(void *context) {
    struct log_reader *reader = context;
    const struct job *job = job_find(reader->supervisor, reader->job);
    uint64_t first_kept = job ? job->log.start : reader->end;
    if (reader->offset < first_kept) {
        reader->dropped += first_kept - reader->offset;
        reader->offset = first_kept;
    }
    if (job && !send_pieces(reader, &job->log))
        return;
    struct json_writer writer = channel_begin_result(reader->channel);
    json_put_u64(&writer, "offset", reader->offset);
    json_put_u64(&writer, "dropped", reader->dropped);
    channel_end_result(reader->channel, &writer);
    free(reader);
}

int serve_logs(struct request *request, struct error *err) {
    static const struct channel_handlers handlers = { .resume = resume, .abandon = free };
    struct log_reader wanted = { .supervisor = request->supervisor, .channel = request->channel };
    if (request_decode(request, fields, &wanted, err) < 0)
        return -err->code;
    const struct job *job = job_find(request->supervisor, wanted.job);
    if (!job)
        return error_set(err, ESRCH, "no such job: %u", wanted.job);
    wanted.end = job->log.end;
    if (wanted.offset > wanted.end)
        return error_set(err, ERANGE, "the offset is past the end of job %u's log", wanted.job);

    struct log_reader *reader = xcalloc(1, sizeof *reader);
    *reader = wanted;
    request->channel->handlers = &handlers;
    request->channel->context = reader;
    resume(reader);
    return 0;
}
