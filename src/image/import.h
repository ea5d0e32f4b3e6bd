/* import.h: makes an image of one layer from an archive of a root filesystem. Until the last step,
 * which is atomic, the store's images are as they were. Only the helper links this. */
#pragma once

#include "image/store.h"

#define IMPORT_DEFAULT_SIZE_LIMIT (UINT64_C(64) << 30)

struct import {
    int input;
    uint64_t size_limit;
    struct image_name name; /* IMAGE_UNNAMED with an empty tag keeps it under its id */
    struct image_config config;
    const char *comment; /* may be NULL */
};

int image_import(const struct home *home, const struct import *import, struct digest *id,
                 struct error *err);
/* Stores the built-in image, whose files are in `folder`. */
int image_import_base(const struct home *home, const char *folder, struct error *err);
