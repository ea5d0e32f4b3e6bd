#include "session/event.h"

#include "base/clock.h"
#include "base/text.h"
#include "session/surrogates.h"
#include "session/tools.h"
#include "json/write.h"

#include <errno.h>
#include <inttypes.h>

int action_parse(const char *line, size_t size, struct arena *arena, struct action *out,
                 struct error *err) {
    static const struct json_field fields[] = {
        { "action", json_string, offsetof(struct action, name), .required = true },
        { "source", json_string, .offset = offsetof(struct action, source) },
        { "interruptible", json_bool, .offset = offsetof(struct action, interruptible) },
        { 0 },
    };
    *out = (struct action){ 0 };
    const struct json *root = NULL;
    if (json_parse(line, size, arena, &root, err) < 0)
        return -err->code;
    const struct json *id = json_get(root, "id"), *args = json_get(root, "args");
    if (id && id->type != JSON_NUMBER && id->type != JSON_STRING)
        return error_set(err, EINVAL, "id: expected a number or a string");
    out->id = id;
    if (json_decode(root, fields, out, arena, err) < 0)
        return -err->code;
    if (args && args->type != JSON_OBJECT && !action_is_not_runnable(out->name))
        return error_set(err, EINVAL, "args: expected an object");
    out->args = args;
    return surrogates_check(line, size, err);
}

static struct json_writer begin(const struct event_log *log, struct buffer *line) {
    struct json_writer writer = json_writer_open(line, JSON_COMPACT);
    json_begin_object(&writer, NULL);
    json_put_u64(&writer, "id", log->count + 1);
    return writer;
}

/* Trees are written byte for byte, so the line may need repair. */
static void finish(struct event_log *log, struct json_writer *writer, struct buffer *line) {
    json_end_object(writer);
    json_writer_close(writer);
    buffer_append_text(line, "\n");
    if (!utf8_is_valid(line->data, line->size)) {
        AUTO_BUFFER struct buffer raw = *line;
        *line = (struct buffer){ 0 };
        utf8_append_repaired(line, raw.data, raw.size - strlen("}\n"));
        buffer_append_text(line, ",\"lossy\":true}\n");
    }
    event_log_append(log, line->data, line->size);
}

/* Bytes in base64 would only fill the log. */
static void put_args(struct json_writer *writer, const struct json *args) {
    bool binary = text_equal(json_get_string(args, "encoding"), "base64");
    json_begin_object(writer, "args");
    JSON_FOR_EACH(arg, args)
        if (!binary || !text_equal(arg->key, "content"))
            json_put_tree(writer, arg->key, arg);
    json_end_object(writer);
}

const struct json *event_record_action(struct event_log *log, const struct action *action,
                                       struct arena *arena) {
    AUTO_BUFFER struct buffer line = { 0 };
    struct json_writer writer = begin(log, &line);
    if (action->id)
        json_put_tree(&writer, "caller_id", action->id);
    json_put_string(&writer, "source", action->source ?: "agent");
    json_put_string(&writer, "timestamp", clock_format(clock_wall_ns()).text);
    json_put_string(&writer, "action", action->name);
    if (action->args && text_equal(action->name, "write"))
        put_args(&writer, action->args);
    else if (action->args)
        json_put_tree(&writer, "args", action->args);
    finish(log, &writer, &line);
    if (action->id)
        return action->id;
    struct json *place = arena_alloc(arena, 1, sizeof *place);
    place->type = JSON_NUMBER;
    place->text = arena_format(arena, "%" PRIu64, log->count);
    place->size = strlen(place->text);
    return place;
}

void event_record_observation(struct event_log *log, const struct observation *observation,
                              const struct json *cause, struct buffer *out) {
    AUTO_BUFFER struct buffer line = { 0 };
    struct json_writer writer = begin(log, &line);
    if (cause)
        json_put_tree(&writer, "cause", cause);
    json_put_string(&writer, "source", "agent");
    json_put_string(&writer, "timestamp", clock_format(clock_wall_ns()).text);
    json_put_string(&writer, "observation", observation->kind);
    json_put_text(&writer, "content", observation->content.data, observation->content.size);
    json_put_tree(&writer, "extras", &observation->extras);
    finish(log, &writer, &line);
    buffer_append(out, line.data, line.size);
}

void event_format_piece(const struct observation *piece, struct buffer *out) {
    struct json_writer writer = json_writer_open(out, JSON_COMPACT);
    json_begin_object(&writer, NULL);
    json_put_bool(&writer, "partial", true);
    json_put_string(&writer, "observation", piece->kind);
    json_put_text(&writer, "content", piece->content.data, piece->content.size);
    json_put_tree(&writer, "extras", &piece->extras);
    json_end_object(&writer);
    json_writer_close(&writer);
    buffer_append_text(out, "\n");
}
