#include "protocol/file.h"

void file_scope_write(struct json_writer *writer, const struct file_scope *scope) {
    job_settings_write(
        writer, &(struct job_settings){ .user = scope->user, .directory = scope->directory });
    if (scope->beneath)
        json_put_exact(writer, "beneath", scope->beneath);
    if (scope->timeout_ms)
        json_put_u64(writer, "timeout_ms", scope->timeout_ms);
}
