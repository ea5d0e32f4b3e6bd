#include "image/catalog.h"

#include "base/scope.h"
#include "base/text.h"
#include "image/collect.h"
#include "image/staging.h"
#include "json/decode.h"

#include <sys/file.h>

enum { LAYER_FACTS_SIZE_MAX = 1 << 16 };

static int add_layer_size(int store, const struct digest *layer, uint64_t *total,
                          struct error *err) {
    static const struct json_field fields[] = { { "size", json_u64, .required = true }, { 0 } };
    AUTO_ARENA struct arena arena = { 0 };
    const char *path = arena_format(&arena, STORE_LAYERS "/%s/" LAYER_FACTS, layer->hex);
    const struct json *facts;
    uint64_t size = 0;
    if (json_parse_file(store, path, LAYER_FACTS_SIZE_MAX, &arena, &facts, err) < 0 ||
        json_decode(facts, fields, &size, &arena, err) < 0)
        return -err->code;
    *total += size;
    return 0;
}

static int fill_entry(int store, struct arena *arena, struct catalog_entry *entry,
                      struct error *err) {
    struct image_description description;
    if (store_describe(store, &entry->tag.id, arena, &description, err) < 0)
        return -err->code;
    entry->created = description.created;
    FOR_EACH(layer, description.layers)
        if (add_layer_size(store, layer, &entry->size, err) < 0)
            return -err->code;
    return 0;
}

static int newest_first(const void *left, const void *right) {
    const struct catalog_entry *a = left, *b = right;
    return strcmp(b->created ?: "", a->created ?: "")
               ?: strcmp(a->tag.name.repository, b->tag.name.repository)
               ?: strcmp(a->tag.name.tag, b->tag.name.tag);
}

int catalog_list(const struct home *home, struct arena *arena, struct catalog *out,
                 struct error *err) {
    *out = (struct catalog){ 0 };
    AUTO_FD int store = image_store_open(home, err);
    struct tags tags;
    if (store < 0 || image_store_lock(store, LOCK_SH, err) < 0 ||
        tags_list(store, arena, &tags, err) < 0)
        return -err->code;
    FOR_EACH(tag, tags) {
        struct catalog_entry *entry = LIST_ADD(arena, *out);
        entry->tag = *tag;
        if (fill_entry(store, arena, entry, err) < 0)
            return error_wrap(err, "%s:%s", tag->name.repository, tag->name.tag);
    }
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, newest_first);
    return 0;
}

static int find_holder(const struct home *home, const struct digest *id, struct arena *arena,
                       const char **sandbox, struct error *err) {
    struct holds holds;
    if (holds_list(home, arena, &holds, err) < 0)
        return -err->code;
    FOR_EACH(hold, holds)
        if (digest_equal(&hold->id, id))
            *sandbox = hold->sandbox;
    return 0;
}

static int find_names(int store, const struct digest *id, struct arena *arena, struct tags *names,
                      struct error *err) {
    struct tags all;
    if (tags_list(store, arena, &all, err) < 0)
        return -err->code;
    FOR_EACH(tag, all)
        if (digest_equal(&tag->id, id))
            *LIST_ADD(arena, *names) = *tag;
    return 0;
}

static int untag(const struct home *home, int store, const char *reference, bool force,
                 struct arena *arena, struct removal *out, struct error *err) {
    struct tag found;
    struct tags names = { 0 };
    const char *holder = NULL;
    if (tags_find(store, reference, &found, err) < 0 ||
        find_names(store, &found.id, arena, &names, err) < 0 ||
        find_holder(home, &found.id, arena, &holder, err) < 0)
        return -err->code;
    out->id = found.id;
    if (*found.name.repository)
        *LIST_ADD(arena, out->untagged) = found;
    else
        out->untagged = names;

    bool last_name = out->untagged.count == names.count;
    if (!force && last_name && holder)
        return error_set(err, EBUSY,
                         "image %s is in use by the sandbox %s; remove that first, or use --force "
                         "to remove only the name",
                         reference, holder);
    if (!force && out->untagged.count > 1)
        return error_set(err, EBUSY, "image %s has %zu names; use --force to remove them all",
                         reference, names.count);
    FOR_EACH(tag, out->untagged)
        if (tags_remove(store, &tag->name, err) < 0)
            return -err->code;
    out->deleted = last_name && !holder;
    return 0;
}

int catalog_remove(const struct home *home, const char *reference, bool force, struct arena *arena,
                   struct removal *out, struct error *err) {
    *out = (struct removal){ 0 };
    struct image_name name;
    if (image_name_parse(reference, &name, err) == 0 && image_name_is_base(&name))
        return error_set(err, EPERM, "image " IMAGE_BASE " is built in and cannot be removed");
    if (home_enter(home, err) < 0)
        return -err->code;
    AUTO_FD int store = image_store_open(home, err);
    if (store < 0 || image_store_lock(store, LOCK_EX, err) < 0)
        return -err->code;
    int result = untag(home, store, reference, force, arena, out, err);
    store_collect(home, store);
    image_store_unlock(store);
    staging_sweep(store);
    return result;
}
