/* tags.h: the names in the store. The caller holds its lock, exclusively to change one. */
#pragma once

#include "image/store.h"

struct tag {
    struct image_name name;
    struct digest id;
};
struct tags {
    struct tag *items;
    size_t count;
};

/* Finds a name, or else an id or the start of one, which leaves the name empty. A reference that is
 * well formed and unknown is ENOENT. */
int tags_find(int store, const char *reference, struct tag *out, struct error *err);
int tags_list(int store, struct arena *arena, struct tags *out, struct error *err);
/* The name is on the disk when this returns. */
int tags_set(int store, const struct tag *tag, struct error *err);
int tags_remove(int store, const struct image_name *name, struct error *err);
