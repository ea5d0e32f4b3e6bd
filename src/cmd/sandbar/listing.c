#include "cmd/sandbar/listing.h"

#include "base/text.h"
#include "cmd/sandbar/template.h"

int listing_check_format(const char *format, struct error *err) {
    return text_equal(format, LISTING_TABLE) ? 0 : template_check(format, err);
}

static int print_table(const struct listing_shape *shape, const char *rows, size_t count,
                       struct error *err) {
    struct table table = { .columns = shape->columns };
    table_add_row(&table, shape->header);
    for (size_t i = 0; i < count; i++)
        shape->tabulate(rows + i * shape->row_size, &table);
    return table_print(&table, err);
}

int listing_print(const struct listing_shape *shape, const char *format, const void *rows,
                  size_t count, struct error *err) {
    if (text_equal(format, LISTING_TABLE))
        return print_table(shape, rows, count, err);
    AUTO_BUFFER struct buffer output = { 0 };
    for (size_t i = 0; i < count; i++) {
        AUTO_BUFFER struct buffer object = { 0 };
        struct json_writer writer = json_writer_open(&object, JSON_COMPACT);
        json_begin_object(&writer, NULL);
        shape->encode((const char *)rows + i * shape->row_size, &writer);
        json_end_object(&writer);
        json_writer_close(&writer);
        if (template_render(format, buffer_text(&object), &output, err) < 0)
            return -err->code;
    }
    return output_print(&output, err);
}

const char *listing_size(uint64_t bytes, struct arena *arena) {
    static const char *const units[] = { "B", "kB", "MB", "GB", "TB", "PB", "EB" };
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 999.5; unit++)
        value /= 1000;
    return arena_format(arena, "%.3g%s", value, units[unit]);
}

const char *listing_binary_size(uint64_t bytes, struct arena *arena) {
    static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024; unit++)
        value /= 1024;
    return arena_format(arena, "%.4g%s", value, units[unit]);
}
