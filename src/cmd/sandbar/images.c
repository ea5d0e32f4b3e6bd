#include "base/clock.h"
#include "base/text.h"
#include "cmd/sandbar/listing.h"
#include "cmd/sandbar/verbs.h"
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
        .size = listing_size(entry->size, arena),
    };
}

static void tabulate(const void *item, struct table *table) {
    const struct row *row = item;
    const struct image_name *name = &row->entry->tag.name;
    table_add_row(table,
                  (const char *[]){ name->repository, name->tag, row->id, row->age, row->size });
}

static void encode(const void *item, struct json_writer *writer) {
    const struct row *row = item;
    json_put_string(writer, "ID", row->id);
    json_put_string(writer, "Repository", row->entry->tag.name.repository);
    json_put_string(writer, "Tag", row->entry->tag.name.tag);
    json_put_string(writer, "CreatedAt", row->entry->created ?: "");
    json_put_string(writer, "CreatedSince", row->age);
    json_put_string(writer, "Size", row->size);
    json_put_u64(writer, "SizeBytes", row->entry->size);
}

static const char *const header[] = { "REPOSITORY", "TAG", "IMAGE ID", "CREATED", "SIZE" };
static const struct listing_shape shape = { header, COUNT_OF(header), sizeof(struct row), tabulate,
                                            encode };

int cmd_images(int argc, char **argv, struct error *err) {
    AUTO_ARENA struct arena arena = { 0 };
    struct listing listing = { .arena = &arena };
    const char *format = LISTING_TABLE;
    bool quiet = false;
    const struct option_row options[] = {
        { "quiet", 'q', OPTION_FLAG, &quiet, NULL, "print only the ids" },
        LISTING_FORMAT_ROW(&format),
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
    if (listing_check_format(format, err) < 0)
        return -err->code;
    listing.pattern = operands.count ? operands.items[0] : NULL;

    AUTO_HOME struct home home = { 0 };
    struct catalog catalog;
    if (home_open(&home, err) < 0 || catalog_list(&home, &arena, &catalog, err) < 0)
        return -err->code;
    FOR_EACH(entry, catalog)
        if (is_wanted(&listing, &entry->tag.name))
            add_row(&listing, entry);
    return listing_print(&shape, quiet ? "{{.ID}}" : format, listing.rows.items, listing.rows.count,
                         err);
}
