/* The input is what a client of `sandbar serve` sends. No handler runs. */
#include "dockerapi/routes.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool read_request(struct http_reader *http) {
    static const char *const known[] = { "label", "name", NULL };
    struct error err;
    if (http_read_head(http, &err) <= 0)
        return false;
    if (http->url.size + http->headers.size > 2 * HTTP_HEAD_MAX)
        abort();
    http_header(http, "Upgrade");
    struct api_call call = { .http = http, .socket = -1 };
    if (api_route(&call, &err)) {
        if (call.version < API_VERSION_MIN || call.version > API_VERSION_MAX)
            abort();
        api_query_filters(&call, known, &(struct string_map){ 0 }, &err);
        api_query_time(&call, "since", &(int64_t){ 0 }, &err);
    }
    AUTO_BUFFER struct buffer body = { 0 };
    const struct json *tree;
    bool whole = http_read_body(http, &body, &err) > 0;
    if (whole && body.size > 0)
        json_parse(body.data, body.size, &call.arena, &tree, &err);
    arena_free(&call.arena);
    return whole;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct http_reader http = { 0 };
    if (size > 0)
        buffer_append(&http.input, data, size);
    while (read_request(&http))
        http_reader_next(&http);
    http_reader_free(&http);
    return 0;
}
