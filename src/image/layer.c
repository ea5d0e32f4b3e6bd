#include "image/layer.h"

#include "base/file.h"
#include "base/scope.h"
#include "image/unpack.h"
#include "json/write.h"

#include <stdio.h>

static int write_facts(const struct staged_layer *layer, struct error *err) {
    AUTO_BUFFER struct buffer text = { 0 };
    struct json_writer writer = json_writer_open(&text, JSON_INDENTED);
    json_begin_object(&writer, NULL);
    json_put_u64(&writer, "size", layer->facts.content_size);
    json_put_u64(&writer, "archiveSize", layer->facts.archive_size);
    json_end_object(&writer);
    json_writer_close(&writer);
    return file_replace_durably(layer->staging.fd, LAYER_FACTS, text.data, text.size, 0600, err);
}

int layer_stage(const struct home *home, int store, int input, uint64_t size_limit,
                struct staged_layer *layer, struct error *err) {
    layer->staging.fd = -1;
    if (staging_open(store, &layer->staging, err) < 0)
        return -err->code;
    AUTO_FREE char *path = xformat("%s/" HOME_IMAGES "/%s", home->path, layer->staging.path);
    return unpack_confined(input, path, size_limit, &layer->facts, err) ?: write_facts(layer, err);
}

int layer_commit(int store, const struct staged_layer *layer, struct error *err) {
    AUTO_FREE char *path = xformat(STORE_LAYERS "/%s", layer->facts.digest.hex);
    if (renameat(store, layer->staging.path, store, path) < 0 && errno != ENOTEMPTY &&
        errno != EEXIST)
        return error_errno(err, "write %s to the store", path);
    return 0;
}
