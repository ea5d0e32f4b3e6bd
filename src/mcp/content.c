#include "mcp/content.h"

#include "base/text.h"
#include "mcp/backlog.h"

#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

/* NULL unless it is an image in sound base64: clients refuse a whole result for one that is not. */
static const char *image_type(const struct json *value) {
    static const struct {
        const char *start, *type;
    } types[] = {
        { "iVBORw0KGg", "image/png" },
        { "/9j/", "image/jpeg" },
        { "R0lGOD", "image/gif" },
    };
    if (value->type != JSON_STRING || value->size % 4 != 0)
        return NULL;
    size_t digits = strspn(value->text, BASE64_DIGITS);
    size_t padding = strspn(value->text + digits, "=");
    if (padding > 2 || digits + padding != value->size)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_after(value->text, types[i].start))
            return types[i].type;
    return NULL;
}

static bool holds_images(const struct json *extra) {
    return text_equal(extra->key, "images") || text_equal(extra->key, "screenshot");
}

static void put_text_block(struct json_writer *writer, const char *text, size_t size) {
    json_begin_object(writer, NULL);
    json_put_string(writer, "type", "text");
    json_put_text(writer, "text", text, size);
    json_end_object(writer);
}

static void put_image_block(struct json_writer *writer, const struct json *value) {
    static const char note[] =
        "[sandbar: left out an image that is not PNG, JPEG or GIF in base64]";
    const char *type = image_type(value);
    if (type) {
        json_begin_object(writer, NULL);
        json_put_string(writer, "type", "image");
        json_put_string(writer, "mimeType", type);
        json_put_tree(writer, "data", value);
        json_end_object(writer);
    } else if (value->size > 0) {
        put_text_block(writer, note, sizeof note - 1);
    }
}

static bool is_set(const struct observation *observation, const char *key) {
    const struct json *value = json_get(&observation->extras, key);
    return value && value->type == JSON_BOOL && value->boolean;
}

/* NULL while there is none. */
static const char *exit_code(const struct observation *observation) {
    const struct json *value = json_get(&observation->extras, "exit_code");
    return value && value->type == JSON_NUMBER && value->text[0] != '-' ? value->text : NULL;
}

/* How a background command ended is news, and no failure of the call that brings it. */
static bool is_failure(const struct observation *observation) {
    if (backlog_command_id(observation) >= 0)
        return false;
    return observation_is_error(observation) || is_set(observation, "error") ||
           is_set(observation, "timed_out") || !text_equal(exit_code(observation) ?: "0", "0");
}

/* Many clients show the model only the text, so that says what it must know of the extras. */
static void put_text(struct json_writer *writer, const struct observation *observation) {
    AUTO_OBSERVATION struct observation shown = { 0 };
    observation_begin(&shown, observation->kind);
    if (observation->content.size > 0)
        observation_append(&shown, observation->content.data, observation->content.size);
    long long command_id = backlog_command_id(observation);
    const char *code = exit_code(observation);
    const char *late = is_set(observation, "timed_out") ? "timed out, " : "";
    if (command_id >= 0 && is_set(observation, "running"))
        observation_note(&shown, "command_id %lld is running; " BACKLOG_TOOL " gives its output",
                         command_id);
    else if (command_id >= 0)
        observation_note(&shown, "command_id %lld has ended: %sexit code %s", command_id, late,
                         code ?: "unknown");
    else if (code && !text_equal(code, "0"))
        observation_note(&shown, "%sexit code %s", late, code);
    else if (shown.content.size == 0)
        observation_note(&shown, "%s, with no output", is_failure(observation) ? "failed" : "done");
    put_text_block(writer, shown.content.data, shown.content.size);
}

void mcp_content_write(struct json_writer *writer, const struct observation *observation) {
    json_begin_array(writer, "content");
    put_text(writer, observation);
    JSON_FOR_EACH(extra, &observation->extras) {
        if (holds_images(extra) && extra->type == JSON_ARRAY) {
            JSON_FOR_EACH(image, extra)
                put_image_block(writer, image);
        } else if (holds_images(extra)) {
            put_image_block(writer, extra);
        }
    }
    json_end_array(writer);

    json_begin_object(writer, "structuredContent");
    json_put_string(writer, "observation", observation->kind);
    json_put_text(writer, "content", observation->content.data, observation->content.size);
    json_begin_object(writer, "extras");
    JSON_FOR_EACH(extra, &observation->extras)
        if (!holds_images(extra))
            json_put_tree(writer, extra->key, extra);
    json_end_object(writer);
    json_end_object(writer);
    json_put_bool(writer, "isError", is_failure(observation));
}
