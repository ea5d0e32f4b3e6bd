#include "supervisor/job_log.h"

static size_t piece_at(const struct job_log *log, size_t position, struct frame *out) {
    struct error err;
    ssize_t size = frame_parse((const uint8_t *)log->frames.data + position,
                               log->frames.size - position, out, &err);
    return (size_t)MAX(size, 0);
}

void log_append(struct job_log *log, enum stream stream, const void *data, size_t size) {
    while (log->frames.size + FRAME_HEADER + size > LOG_SIZE_MAX) {
        struct frame oldest = { 0 };
        buffer_consume(&log->frames, piece_at(log, 0, &oldest));
        log->start += oldest.size;
    }
    uint8_t header[FRAME_HEADER];
    frame_header_encode((struct frame_header){ stream, 0, (uint32_t)size }, header);
    buffer_append(&log->frames, header, sizeof header);
    buffer_append(&log->frames, data, size);
    log->end += size;
}

bool log_read(const struct job_log *log, struct log_cursor *cursor, uint64_t offset,
              struct frame *out) {
    while (cursor->position < log->frames.size) {
        size_t stored = piece_at(log, cursor->position, out);
        uint64_t within = offset - log->start - cursor->skipped;
        if (within < out->size) {
            out->data += within;
            out->size -= within;
            return true;
        }
        cursor->position += stored;
        cursor->skipped += out->size;
    }
    return false;
}
