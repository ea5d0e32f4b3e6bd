#include "base/clock.h"
#include "base/text.h"
#include "cmd/options.h"
#include "cmd/sandbar/template.h"
#include "cmd/sandbar/verbs.h"
#include "cmd/table.h"
#include "image/catalog.h"
#include "sandbox/describe.h"
#include "json/write.h"

#include <fnmatch.h>
#include <time.h>

struct row {
    const struct catalog_entry *entry;
    const char *id, *age, *size;
};

struct listing {
    const char *pattern;
    bool whole;
    LIST_OF(struct row) rows;
    struct arena *arena;
};

/* In powers of 1000 with three digits, as Docker shows it. */
static const char *show_size(uint64_t bytes, struct arena *arena) {
    static const char *const units[] = { "B", "kB", "MB", "GB", "TB", "PB", "EB" };
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 999.5; unit++)
        value /= 1000;
    return arena_format(arena, "%.3g%s", value, units[unit]);
}

static const char *show_age(const char *created, struct arena *arena) {
    const int64_t second = 1000000000;
    struct tm parts = { 0 };
    if (!created || !strptime(created, "%Y-%m-%dT%H:%M:%S", &parts))
        return "N/A";
    int64_t now = clock_wall_ns() / second, then = timegm(&parts);
    if (then <= 0)
        return "N/A";
    return arena_format(arena, "%s ago", describe_duration(MAX(now - then, 0) * second, arena));
}

static bool is_wanted(const struct listing *listing, const struct image_name *name) {
    const char *tagged = arena_format(listing->arena, "%s:%s", name->repository, name->tag);
    return !listing->pattern || fnmatch(listing->pattern, name->repository, 0) == 0 ||
           fnmatch(listing->pattern, tagged, 0) == 0;
}

static void add_row(struct listing *listing, const struct catalog_entry *entry) {
    struct arena *arena = listing->arena;
    const char *hex = entry->tag.id.hex;
    *LIST_ADD(arena, listing->rows) = (struct row){
        .entry = entry,
        .id = listing->whole ? arena_format(arena, DIGEST_PREFIX "%s", hex)
                             : arena_copy(arena, hex, DIGEST_SHORT_DIGITS),
        .age = show_age(entry->created, arena),
        .size = show_size(entry->size, arena),
    };
}

static int print_table(const struct listing *listing, struct error *err) {
    static const char *const header[] = { "REPOSITORY", "TAG", "IMAGE ID", "CREATED", "SIZE" };
    struct table table = { .columns = COUNT_OF(header) };
    table_add_row(&table, header);
    FOR_EACH(row, listing->rows) {
        const struct image_name *name = &row->entry->tag.name;
        table_add_row(
            &table, (const char *[]){ name->repository, name->tag, row->id, row->age, row->size });
    }
    return table_print(&table, err);
}

static void encode_row(const struct row *row, struct buffer *out) {
    struct json_writer writer = json_writer_open(out, JSON_COMPACT);
    json_begin_object(&writer, NULL);
    json_put_string(&writer, "ID", row->id);
    json_put_string(&writer, "Repository", row->entry->tag.name.repository);
    json_put_string(&writer, "Tag", row->entry->tag.name.tag);
    json_put_string(&writer, "CreatedAt", row->entry->created ?: "");
    json_put_string(&writer, "CreatedSince", row->age);
    json_put_string(&writer, "Size", row->size);
    json_put_u64(&writer, "SizeBytes", row->entry->size);
    json_end_object(&writer);
    json_writer_close(&writer);
}

static int print_formatted(const struct listing *listing, const char *format, struct error *err) {
    AUTO_BUFFER struct buffer output = { 0 };
    FOR_EACH(row, listing->rows) {
        AUTO_BUFFER struct buffer object = { 0 };
        encode_row(row, &object);
        if (template_render(format, buffer_text(&object), &output, err) < 0)
            return -err->code;
    }
    return output_print(&output, err);
}

int cmd_images(int argc, char **argv, struct error *err) {
    AUTO_ARENA struct arena arena = { 0 };
    struct listing listing = { .arena = &arena };
    const char *format = "table";
    bool quiet = false;
    const struct option_row options[] = {
        { "quiet", 'q', OPTION_FLAG, &quiet, NULL, "print only the ids" },
        { "format", 0, OPTION_STRING, &format, "FORMAT",
          "table, json (an object a line) or a template" },
        { "no-trunc", 0, OPTION_FLAG, &listing.whole, NULL, "show whole ids" },
        { 0 },
    };
    const struct usage usage = {
        .synopsis = "sandbar images [OPTIONS] [REPOSITORY[:TAG]]",
        .description = "Lists the stored images, the newest first. The built-in image 'base' is\n"
                       "always there, and is not listed.",
        .options = options,
        .max_operands = 1,
        .flags_after_operands = true,
    };
    struct strings operands = { 0 };
    if (options_parse(&usage, argc, argv, &arena, &operands, err) < 0)
        return -err->code;
    bool as_table = text_equal(format, "table");
    if (!as_table && template_check(format, err) < 0)
        return -err->code;
    listing.pattern = operands.count ? operands.items[0] : NULL;

    AUTO_HOME struct home home = { 0 };
    struct catalog catalog;
    if (home_open(&home, err) < 0 || catalog_list(&home, &arena, &catalog, err) < 0)
        return -err->code;
    FOR_EACH(entry, catalog)
        if (is_wanted(&listing, &entry->tag.name))
            add_row(&listing, entry);
    if (quiet)
        return print_formatted(&listing, "{{.ID}}", err);
    return as_table ? print_table(&listing, err) : print_formatted(&listing, format, err);
}
