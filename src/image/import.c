#include "image/import.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"
#include "image/change.h"
#include "image/collect.h"
#include "image/hash.h"
#include "image/helper.h"
#include "image/layer.h"
#include "image/manifest.h"
#include "image/tags.h"
#include "json/write.h"

#include <string.h>
#include <sys/file.h>

static void put_config(struct json_writer *writer, const struct image_config *config) {
    json_begin_object(writer, "config");
    image_config_put_settings(config, writer);
    image_config_put_additions(config, NULL, writer);
    json_end_object(writer);
}

static void describe(const struct import *import, const struct digest *layer, struct buffer *out) {
    struct timestamp now = clock_format(clock_wall_ns());
    AUTO_FREE char *diff_id = xformat(DIGEST_PREFIX "%s", layer->hex);
    struct json_writer writer = json_writer_open(out, JSON_COMPACT);
    json_begin_object(&writer, NULL);
    json_put_string(&writer, "created", now.text);
    json_put_if_set(&writer, "comment", import->comment);
    json_put_string(&writer, "architecture", platform_of_host().architecture);
    json_put_string(&writer, "os", "linux");
    put_config(&writer, &import->config);

    json_begin_object(&writer, "rootfs");
    json_put_string(&writer, "type", "layers");
    json_put_strings(&writer, "diff_ids", (struct strings){ (const char *[]){ diff_id, NULL }, 1 });
    json_end_object(&writer);

    json_begin_array(&writer, "history");
    json_begin_object(&writer, NULL);
    json_put_string(&writer, "created", now.text);
    json_put_string(&writer, "created_by", "sandbar import");
    json_put_if_set(&writer, "comment", import->comment);
    json_end_object(&writer);
    json_end_array(&writer);
    json_end_object(&writer);
    json_writer_close(&writer);
}

/* Each step needs only the ones before it. A NULL name stands for the built-in image. */
static int publish(int store, const struct staged_layer *layer, const struct buffer *config,
                   const struct image_name *name, struct error *err) {
    struct digest id = hash_of(config->data, config->size);
    AUTO_FREE char *path = xformat(STORE_CONFIGS "/%s", id.hex);
    if (layer_commit(store, layer, err) < 0 ||
        file_replace_durably(store, path, config->data, config->size, 0600, err) < 0)
        return -err->code;
    if (!name)
        return store_write_link(store, STORE_BASE_LINK, &id, err);
    struct tag tag = { *name, id };
    if (!*name->tag)
        memcpy(tag.name.tag, id.hex, sizeof id.hex);
    return tags_overwrite(store, &tag, err);
}

static int commit(const struct home *home, int store, const struct staged_layer *layer,
                  const struct buffer *config, const struct image_name *name, struct error *err) {
    if (config->size > IMAGE_CONFIG_SIZE_MAX)
        return error_set(err, E2BIG, "the config is larger than the limit of %d bytes",
                         IMAGE_CONFIG_SIZE_MAX);
    if (image_store_lock(store, LOCK_EX, err) < 0)
        return -err->code;
    int result = publish(store, layer, config, name, err);
    store_collect(home, store);
    image_store_unlock(store);
    return result;
}

int image_import(const struct home *home, const struct import *import, struct digest *id,
                 struct error *err) {
    AUTO_FD int store = home_enter(home, err) ?: image_store_open(home, err);
    if (store < 0)
        return store;
    staging_sweep(store); /* the space may be needed */
    struct staged_layer layer;
    struct layer_source source = { import->input, .size_limit = import->size_limit };
    int result = layer_stage(home, store, &source, &layer, err);
    if (result == 0) {
        AUTO_BUFFER struct buffer config = { 0 };
        describe(import, &layer.facts.digest, &config);
        *id = hash_of(config.data, config.size);
        result = commit(home, store, &layer, &config, &import->name, err);
    }
    if (result == 0)
        layer_warn_of_losses(&layer.facts.losses);
    staging_close(&layer.staging);
    staging_sweep(store);
    return result;
}

static int check_base(struct buffer *config, const struct digest *layer, struct error *err) {
    AUTO_ARENA struct arena arena = { 0 };
    struct image_description base;
    if (image_description_parse(buffer_text(config), config->size, &arena, &base, err) < 0)
        return error_wrap(err, BASE_CONFIG_FILE);
    if (base.layers.count != 1 || !digest_equal(base.layers.items, layer))
        return error_set(err, EINVAL, "it does not match " BASE_CONFIG_FILE "; install it again");
    return 0;
}

int image_import_base(const struct home *home, const char *folder, struct error *err) {
    AUTO_FREE char *config_path = xformat("%s/" BASE_CONFIG_FILE, folder);
    AUTO_FREE char *archive_path = xformat("%s/" BASE_ARCHIVE_FILE, folder);
    AUTO_BUFFER struct buffer config = { 0 };
    AUTO_FD int store = home_enter(home, err) ?: image_store_open(home, err);
    if (store < 0 || file_read(AT_FDCWD, config_path, IMAGE_CONFIG_SIZE_MAX, &config, err) < 0)
        return -err->code;
    AUTO_FD int input = open(archive_path, O_RDONLY | O_CLOEXEC);
    if (input < 0)
        return error_errno(err, "open %s", archive_path);
    struct staged_layer layer;
    struct layer_source source = { input, .size_limit = IMPORT_DEFAULT_SIZE_LIMIT };
    int result = layer_stage(home, store, &source, &layer, err)
                     ?: check_base(&config, &layer.facts.digest, err)
                     ?: commit(home, store, &layer, &config, NULL, err);
    staging_close(&layer.staging);
    staging_sweep(store);
    return result < 0 ? error_wrap(err, "%s", archive_path) : 0;
}
