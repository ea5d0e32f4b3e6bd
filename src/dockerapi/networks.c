/* The lists of networks and volumes. Clients read these in passing, to clean up or to find their
 * way, so they get a true answer although none can be made. */
#include "base/text.h"
#include "dockerapi/handlers.h"

#include <errno.h>

static const struct network {
    const char *name, *driver;
} networks[] = { { "bridge", "bridge" }, { "host", "host" }, { "none", "null" } };

static void put_network(struct json_writer *writer, const struct network *network) {
    json_begin_object(writer, NULL);
    json_put_string(writer, "Name", network->name);
    json_put_string(writer, "Id", network->name);
    json_put_string(writer, "Driver", network->driver);
    json_put_string(writer, "Scope", "local");
    json_put_map(writer, "Labels", (struct string_map){ 0 });
    json_begin_object(writer, "IPAM");
    json_put_strings(writer, "Config", (struct strings){ 0 });
    json_end_object(writer);
    json_end_object(writer);
}

static bool has(const struct network *network, const struct string_pair *filter) {
    if (text_equal(filter->key, "name") || text_equal(filter->key, "id"))
        return strstr(network->name, filter->value);
    if (text_equal(filter->key, "driver"))
        return text_equal(network->driver, filter->value);
    if (text_equal(filter->key, "type"))
        return text_equal(filter->value, "builtin");
    return text_equal(filter->key, "scope") && text_equal(filter->value, "local");
}

/* One value of each key has to fit. */
static bool passes(const struct network *network, struct string_map filters, const char *key) {
    bool asked = false;
    FOR_EACH(filter, filters) {
        if (!text_equal(filter->key, key))
            continue;
        if (has(network, filter))
            return true;
        asked = true;
    }
    return !asked;
}

int api_network_list(struct api_call *call, struct error *err) {
    static const char *const known[] = { "name", "id", "driver", "type", "scope", "label", NULL };
    struct string_map filters = { 0 };
    if (api_query_filters(call, known, &filters, err) < 0)
        return -err->code;
    struct json_writer *writer = api_json(call);
    json_begin_array(writer, NULL);
    for (size_t i = 0; i < COUNT_OF(networks); i++) {
        const char *const *key = known;
        while (*key && passes(&networks[i], filters, *key))
            key++;
        if (!*key)
            put_network(writer, &networks[i]);
    }
    json_end_array(writer);
    return api_reply_json(call, 200, err);
}

int api_network_inspect(struct api_call *call, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(networks); i++)
        if (text_equal(networks[i].name, call->target)) {
            put_network(api_json(call), &networks[i]);
            return api_reply_json(call, 200, err);
        }
    return error_set(err, ENOENT, "network %s not found", call->target);
}

int api_volume_list(struct api_call *call, struct error *err) {
    struct json_writer *writer = api_json(call);
    json_begin_object(writer, NULL);
    json_put_strings(writer, "Volumes", (struct strings){ 0 });
    json_put_null(writer, "Warnings");
    json_end_object(writer);
    return api_reply_json(call, 200, err);
}
