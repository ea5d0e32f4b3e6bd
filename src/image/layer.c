#include "image/layer.h"

#include "base/file.h"
#include "base/log.h"
#include "base/scope.h"
#include "image/unpack.h"
#include "json/write.h"

#include <inttypes.h>
#include <stdio.h>

int layer_write_facts(const struct staged_layer *layer, struct error *err) {
    if (layer->facts.losses.owners &&
        file_replace_durably(layer->staging.fd, LAYER_FLATTENED, "", 0, 0600, err) < 0)
        return -err->code;
    AUTO_BUFFER struct buffer text = { 0 };
    struct json_writer writer = json_writer_open(&text, JSON_INDENTED);
    json_begin_object(&writer, NULL);
    json_put_u64(&writer, "size", layer->facts.content_size);
    json_put_u64(&writer, "archiveSize", layer->facts.archive_size);
    json_end_object(&writer);
    json_writer_close(&writer);
    return file_replace_durably(layer->staging.fd, LAYER_FACTS, text.data, text.size, 0600, err);
}

int layer_stage(const struct home *home, int store, const struct layer_source *source,
                struct staged_layer *layer, struct error *err) {
    layer->staging.fd = -1;
    if (staging_open(store, &layer->staging, err) < 0)
        return -err->code;
    AUTO_FREE char *path = xformat("%s/" HOME_IMAGES "/%s", home->path, layer->staging.path);
    return unpack_confined(source, path, &layer->facts, err) ?: layer_write_facts(layer, err);
}

int layer_commit(int store, const struct staged_layer *layer, struct error *err) {
    AUTO_FREE char *path = xformat(STORE_LAYERS "/%s", layer->facts.digest.hex);
    if (renameat(store, layer->staging.path, store, path) < 0 && errno != ENOTEMPTY &&
        errno != EEXIST)
        return error_errno(err, "write %s to the store", path);
    return 0;
}

void layer_warn_of_losses(const struct layer_losses *losses) {
    const struct subordinate_ids *ids = home_rootless_ids();
    if (losses->owners)
        log_warning("this user has a single id, so owners are flattened: %" PRIu64
                    " of the archive's members now belong to root%s%s",
                    losses->owners, ids && ids->lack.code ? "; to keep them: " : "",
                    ids && ids->lack.code ? ids->lack.text : "");
    if (losses->devices)
        log_warning("only root can make devices, so empty files stand in for the archive's %" PRIu64
                    " outside /dev",
                    losses->devices);
}
