#include "registry/resolve.h"

#include "base/log.h"
#include "base/text.h"
#include "registry/fetcher.h"
#include "json/json.h"

#include <errno.h>
#include <inttypes.h>

struct document {
    struct progress *progress;
    struct buffer bytes;
};

static int collect(void *context, const char *bytes, size_t size, struct error *err) {
    (void)err;
    struct document *document = context;
    buffer_append(&document->bytes, bytes, size);
    return 0;
}

static void say_retry(void *context, int64_t wait_ms, const char *cause) {
    const struct document *document = context;
    progress_say(document->progress, NULL, "Retrying in %g s: %s", (double)wait_ms / 1000, cause);
}

/* Leaves the true size in `fetch`. */
static const char *get(const struct resolving *resolving, struct fetch *fetch,
                       struct digest *digest, struct error *err) {
    struct document document = { .progress = resolving->progress };
    struct fetch whole = *fetch;
    whole.deliver = collect;
    whole.retrying = say_retry;
    whole.context = &document;
    const char *text = NULL;
    if (fetcher_get(resolving->lane, &whole, digest, err) == 0)
        text = arena_copy(resolving->arena, buffer_text(&document.bytes), document.bytes.size);
    fetch->size = document.bytes.size;
    buffer_free(&document.bytes);
    return text;
}

static int get_named(const struct resolving *resolving, struct resolved_image *out,
                     struct error *err) {
    struct digest pinned;
    struct fetch fetch = { .is_manifest = true,
                           .tag = resolving->name->tag,
                           .digest = image_name_digest(resolving->name, &pinned) ? &pinned : NULL,
                           .size = MANIFEST_SIZE_MAX };
    const char *text = get(resolving, &fetch, &out->digest, err);
    if (!text || manifest_parse(text, fetch.size, resolving->arena, &out->manifest, err) < 0)
        return error_wrap(err, "manifest");
    return 0;
}

static int descend(const struct resolving *resolving, struct manifest *manifest,
                   struct error *err) {
    struct platform host = platform_of_host();
    const struct descriptor *entry =
        manifest_select(manifest->manifests, resolving->platform ?: &host, err);
    if (!entry)
        return -err->code;
    struct fetch fetch = { .is_manifest = true,
                           .digest = &entry->digest,
                           .size = MANIFEST_SIZE_MAX };
    struct digest digest;
    const char *text = get(resolving, &fetch, &digest, err);
    if (text && fetch.size != entry->size)
        error_set(err, EBADMSG, "its size is %" PRIu64 " bytes, and the index says %" PRIu64,
                  fetch.size, entry->size);
    else if (text && manifest_parse(text, fetch.size, resolving->arena, manifest, err) == 0)
        return 0;
    return error_wrap(err, "manifest %.*s", DIGEST_SHORT_DIGITS, entry->digest.hex);
}

static int check_platform(const struct resolving *resolving, const struct resolved_image *image,
                          struct error *err) {
    const struct json *config;
    if (json_parse(image->config, image->manifest.config.size, resolving->arena, &config, err) < 0)
        return -err->code;
    struct platform host = platform_of_host();
    const struct platform *wanted = resolving->platform ?: &host;
    /* Many configs leave the variant out, so it is not held against them. */
    struct platform offered = { json_get_string(config, "os"),
                                json_get_string(config, "architecture"), wanted->variant };
    if (text_is_empty(offered.os) || text_is_empty(offered.architecture) ||
        platform_fit(&offered, wanted))
        return 0;
    error_set(err, ENOEXEC, "the image is for the platform %.40s/%.40s, not %s/%s", offered.os,
              offered.architecture, wanted->os, wanted->architecture);
    if (resolving->platform || !text_equal(offered.os, host.os))
        return -err->code;
    log_warning("%s", err->text);
    return 0;
}

static int get_config(const struct resolving *resolving, struct resolved_image *out,
                      struct error *err) {
    const struct descriptor *config = &out->manifest.config;
    if (config->size > IMAGE_CONFIG_SIZE_MAX)
        return error_set(err, E2BIG, "it is larger than the limit of %d bytes",
                         IMAGE_CONFIG_SIZE_MAX);
    struct fetch fetch = { .digest = &config->digest, .size = config->size };
    struct digest digest;
    out->config = get(resolving, &fetch, &digest, err);
    if (!out->config || image_description_parse(out->config, fetch.size, resolving->arena,
                                                &out->description, err) < 0)
        return -err->code;
    if (out->description.layers.count != out->manifest.layers.count)
        return error_set(err, EBADMSG, "it has %zu layers, and the manifest has %zu",
                         out->description.layers.count, out->manifest.layers.count);
    return 0;
}

int resolve_image(const struct resolving *resolving, struct resolved_image *out,
                  struct error *err) {
    if (get_named(resolving, out, err) < 0)
        return -err->code;
    for (int depth = 0; out->manifest.is_index; depth++) {
        if (depth == MANIFEST_NESTING_MAX)
            return error_set(err, ELOOP, "indexes nest more than %d deep", MANIFEST_NESTING_MAX);
        if (descend(resolving, &out->manifest, err) < 0)
            return -err->code;
    }
    if (get_config(resolving, out, err) < 0)
        return error_wrap(err, "config");
    return check_platform(resolving, out, err);
}
