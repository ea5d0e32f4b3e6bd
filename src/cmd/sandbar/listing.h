/* listing.h: prints rows as --format asks: as a table, as JSON, or through a template. */
#pragma once

#include "cmd/options.h"
#include "cmd/table.h"
#include "json/write.h"

#define LISTING_TABLE "table"
#define LISTING_FORMAT_ROW(slot)                                                                   \
    { "format", 0, OPTION_STRING, slot, "FORMAT", "table, json (an object a line) or a template" }

struct listing_shape {
    const char *const *header;
    size_t columns, row_size;
    void (*tabulate)(const void *row, struct table *table);
    void (*encode)(const void *row, struct json_writer *writer); /* the members of its object */
};

int listing_check_format(const char *format, struct error *err);
int listing_print(const struct listing_shape *shape, const char *format, const void *rows,
                  size_t count, struct error *err);

/* As Docker shows sizes: "1.23MB", and for memory "1.173MiB". */
const char *listing_size(uint64_t bytes, struct arena *arena);
const char *listing_binary_size(uint64_t bytes, struct arena *arena);
