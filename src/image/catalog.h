/* catalog.h: lists and removes the stored images. */
#pragma once

#include "image/tags.h"

struct catalog_entry {
    struct tag tag;
    const char *created; /* untrusted, and may be NULL */
    uint64_t size;       /* of the files in all its layers */
};
struct catalog {
    struct catalog_entry *items;
    size_t count;
};

/* One entry for each name, the newest image first. */
int catalog_list(const struct home *home, struct arena *arena, struct catalog *out,
                 struct error *err);

struct removal {
    struct tags untagged;
    struct digest id;
    bool deleted; /* else another name or a sandbox keeps the image */
};

/* Removes a name, or the names of an id. Without `force` it refuses, with EBUSY, the last name of
 * an image that a sandbox uses, and an id with several names. */
int catalog_remove(const struct home *home, const char *reference, bool force, struct arena *arena,
                   struct removal *out, struct error *err);
