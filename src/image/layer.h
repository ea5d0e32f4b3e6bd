/* layer.h: puts an archive in the store as a layer, in a slow step and a quick one. */
#pragma once

#include "image/extract.h"
#include "image/staging.h"

struct staged_layer {
    struct staging staging;
    struct layer_facts facts;
};

/* Needs home_enter(), and no lock. Whatever the outcome, staging_close() follows. */
int layer_stage(const struct home *home, int store, const struct layer_source *source,
                struct staged_layer *layer, struct error *err);
/* Needs the exclusive lock, which must last until a named image has the layer. If the store has the
 * layer already, that one stays. */
int layer_commit(int store, const struct staged_layer *layer, struct error *err);

/* For a layer that was staged by other means: completes its folder. */
int layer_write_facts(const struct staged_layer *layer, struct error *err);

void layer_warn_of_losses(const struct layer_losses *losses);
