#include "base/fd.h"
#include "copy/stream.h"

#include <string.h>

static void put_number(struct copy_output *output, uint64_t value, size_t size) {
    char *bytes = buffer_reserve(&output->pending, size);
    for (size_t i = size; i-- > 0; value >>= 8)
        bytes[i] = (char)(value & 0xff);
    buffer_commit(&output->pending, size);
}

int copy_output_flush(struct copy_output *output, size_t threshold, struct error *err) {
    struct buffer *pending = &output->pending;
    if (pending->size < threshold)
        return 0;
    int result = output->write(output->context, pending->data, pending->size, err);
    buffer_consume(pending, pending->size);
    return result;
}

int copy_put_entry(struct copy_output *output, const struct copy_entry *entry, struct error *err) {
    if (entry->kind != COPY_END && copy_entry_check(entry, output->entries, err) < 0)
        return -err->code;
    if (output->entries++ == 0) {
        buffer_append_text(&output->pending, COPY_MAGIC);
        put_number(output, COPY_VERSION, 4);
    }
    const char *path = entry->path ?: "", *target = entry->target ?: "";
    put_number(output, entry->kind, 1);
    put_number(output, entry->linked, 1);
    put_number(output, entry->mode, 2);
    put_number(output, entry->uid, 4);
    put_number(output, entry->gid, 4);
    put_number(output, (uint64_t)entry->modified.tv_sec, 8);
    put_number(output, (uint64_t)entry->modified.tv_nsec, 4);
    put_number(output, entry->size, 8);
    put_number(output, strlen(path), 2);
    put_number(output, strlen(target), 2);
    buffer_append_text(&output->pending, path);
    buffer_append_text(&output->pending, target);
    return copy_output_flush(output, entry->kind == COPY_END ? 1 : COPY_BLOCK / 4, err);
}

int copy_put_piece(struct copy_output *output, struct copy_piece piece, struct error *err) {
    put_number(output, piece.offset, 8);
    put_number(output, piece.size, 4);
    return copy_output_append(output, piece.data, piece.size, err);
}

int copy_output_append(struct copy_output *output, const void *data, size_t size,
                       struct error *err) {
    if (size >= COPY_BLOCK / 4)
        return copy_output_flush(output, 1, err) ?: output->write(output->context, data, size, err);
    if (size > 0)
        buffer_append(&output->pending, data, size);
    return copy_output_flush(output, COPY_BLOCK / 4, err);
}

void copy_output_close(struct copy_output *output) {
    buffer_free(&output->pending);
}

int copy_write_descriptor(void *context, const void *data, size_t size, struct error *err) {
    return fd_write_all(*(int *)context, data, size) < 0 ? error_errno(err, "send the copy") : 0;
}
