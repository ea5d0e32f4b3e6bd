/* helper.h: runs sandbar-image, the program that links the heavy libraries. */
#pragma once

#include "image/home.h"

/* The built-in image, beside the helper: its layer, its config and that config's digest. */
#define BASE_ARCHIVE_FILE "base.tar"
#define BASE_CONFIG_FILE "base.json"
#define BASE_ID_FILE "base.id"

/* Becomes the helper, with `argv[0]` as its verb. Returns only on failure. */
int image_helper_exec(int argc, char **argv, struct error *err);
/* Has the helper put the built-in image in the store, and waits for it. */
int image_helper_store_base(const struct home *home, struct error *err);
