/* supplement.h: what plugins count on and an image may lack: /bin/sh, /usr/bin/env, the user's
 * entries in /etc/passwd and /etc/group, a home, and the plugins' lasting folders. They come in a
 * layer between the image and the sandbox's own, so neither holds them. */
#pragma once

#include "plugin/store.h"
#include "sandbox/store.h"

/* Puts that layer in front of `layers`, unless nothing is missing. For a read-only root, adds the
 * tmpfs mounts that keep the folders writable. Without plugins, does nothing. */
int supplement_apply(const struct sandbox *sandbox, const struct plugin_set *plugins,
                     struct arena *arena, struct strings *layers, struct sandbox_mounts *mounts,
                     struct error *err);
