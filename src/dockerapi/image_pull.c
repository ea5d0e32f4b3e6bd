/* Pulls, by way of sandbar-pull, whose JSON progress is Docker's. */
#include "base/scope.h"
#include "base/text.h"
#include "dockerapi/handlers.h"
#include "dockerapi/helper.h"
#include "dockerapi/images.h"
#include "wire/base64.h"

#define FAILURE_LINE "{\"errorDetail\""

/* Clients use either alphabet, with or without padding. */
static bool decode(const char *text, struct buffer *out) {
    AUTO_BUFFER struct buffer standard = { 0 };
    for (; *text; text++)
        buffer_append(&standard, *text == '-' ? "+" : *text == '_' ? "/" : text, 1);
    while (standard.size % 4 != 0)
        buffer_append_text(&standard, "=");
    return base64_append_decoded(out, buffer_text(&standard), standard.size);
}

/* As Docker does, a header that cannot be read counts as no credentials. Clients spell the keys in
 * either case. */
static void write_logins(struct api_call *call, const struct image_name *name, struct buffer *out) {
    static const char *const keys[] = { "username", "password", "auth", "identitytoken",
                                        "registrytoken" };
    AUTO_BUFFER struct buffer text = { 0 };
    const struct json *login = NULL;
    struct error unreadable;
    if (!decode(http_header(call->http, "X-Registry-Auth") ?: "", &text) ||
        json_parse(buffer_text(&text), text.size, &call->arena, &login, &unreadable) < 0 ||
        login->type != JSON_OBJECT)
        return;
    const char *repository = name->repository;
    struct json_writer writer = json_writer_open(out, JSON_COMPACT);
    json_begin_object(&writer, NULL);
    json_begin_object(&writer, "auths");
    json_begin_object(&writer, image_repository_has_host(repository)
                                   ? arena_copy(&call->arena, repository, strcspn(repository, "/"))
                                   : IMAGE_DEFAULT_REGISTRY);
    JSON_FOR_EACH(member, login)
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (strcasecmp(member->key, keys[i]) == 0)
                json_put_tree(&writer, keys[i], member);
    json_end_object(&writer);
    json_end_object(&writer);
    json_end_object(&writer);
    json_writer_close(&writer);
}

/* Only the client's credentials count, never those of the server's user. */
static int start(struct api_call *call, struct helper *helper, const struct image_name *name,
                 const char *reference, struct error *err) {
    struct arena *arena = &call->arena;
    const char *platform = api_query(call, "platform");
    *LIST_ADD(arena, helper->arguments) = "pull";
    *LIST_ADD(arena, helper->arguments) = "--progress=json";
    if (platform)
        *LIST_ADD(arena, helper->arguments) = arena_format(arena, "--platform=%s", platform);
    *LIST_ADD(arena, helper->arguments) = "--";
    *LIST_ADD(arena, helper->arguments) = reference;
    *LIST_ADD(arena, helper->variables) = "DOCKER_CONFIG=/dev/null";
    *LIST_ADD(arena, helper->variables) = "REGISTRY_AUTH_FILE=/proc/self/fd/0";
    AUTO_BUFFER struct buffer logins = { 0 };
    write_logins(call, name, &logins);
    return helper_start(call, helper, &logins, err);
}

int api_image_pull(struct api_call *call, struct error *err) {
    struct image_name name;
    if (image_reference_parse(api_query_image_name(call, "fromImage"), &name, err) < 0)
        return -err->code;
    AUTO_FREE char *reference = image_name_format(&name);
    AUTO_HELPER struct helper helper = { .program = "sandbar-pull" };
    AUTO_BUFFER struct buffer lines = { 0 };
    ssize_t size =
        start(call, &helper, &name, reference, err) ?: helper_read(call, &helper, &lines, err);
    if (size < 0)
        return -err->code;
    /* Until the manifest has come, a failure has a status. From then on it is the last line. */
    if (size == 0 || text_after(buffer_text(&lines), FAILURE_LINE)) {
        if (helper_finish(&helper, err) == 0)
            return error_set(err, EIO, "the pull of %s said nothing", reference);
        call->failure_status = strstr(err->text, "answered 404") ? 404 : 500;
        return -err->code;
    }
    if (api_stream_begin(call, "application/json", err) < 0)
        return -err->code;
    bool failure_told = false;
    for (; size > 0; size = helper_read(call, &helper, &lines, err))
        for (const char *end; lines.size && (end = memchr(lines.data, '\n', lines.size));) {
            /* docker-py takes each chunk for a message. */
            size_t line_size = (size_t)(end + 1 - lines.data);
            failure_told = text_after(buffer_text(&lines), FAILURE_LINE);
            if (api_stream_write(call, lines.data, line_size, err) < 0)
                return -err->code;
            buffer_consume(&lines, line_size);
        }
    if (size < 0)
        return -err->code;
    if (helper_finish(&helper, err) < 0)
        return failure_told ? 0 : -err->code;
    api_note_image(call, "pull", reference, name.repository);
    return 0;
}
