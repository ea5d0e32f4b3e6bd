#include "registry/login.h"

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "linux/program.h"
#include "linux/subprocess.h"
#include "json/json.h"

#include <fcntl.h>
#include <nettle/base64.h>
#include <stdio.h>

#define HELPER_PREFIX "docker-credential-"
#define HELPER_HAS_NONE "credentials not found"
#define HELPER_TOKEN_USER "<token>"
enum { HELPER_TIMEOUT_MS = 60 * 1000 };

/* The first that has credentials counts. */
static const struct place {
    const char *variable, *path, *unless;
} places[] = {
    { "DOCKER_CONFIG", "/config.json", NULL },
    { "HOME", "/.docker/config.json", "DOCKER_CONFIG" },
    { "REGISTRY_AUTH_FILE", "", NULL },
    { "XDG_RUNTIME_DIR", "/containers/auth.json", "REGISTRY_AUTH_FILE" },
    { "XDG_CONFIG_HOME", "/containers/auth.json", "REGISTRY_AUTH_FILE" },
    { "HOME", "/.config/containers/auth.json", "REGISTRY_AUTH_FILE" },
};

static int fill(struct login *out, enum login_kind kind, const char *user, const char *secret,
                struct error *err) {
    if (strlen(user) > LOGIN_USER_MAX || strlen(secret) > LOGIN_SECRET_MAX)
        return error_set(err, E2BIG, "the user is longer than %d bytes, or the secret than %d",
                         LOGIN_USER_MAX, LOGIN_SECRET_MAX);
    out->kind = *user || *secret ? kind : LOGIN_NONE;
    snprintf(out->user, sizeof out->user, "%s", user);
    snprintf(out->secret, sizeof out->secret, "%s", secret);
    return 0;
}

static int decode_pair(const char *text, struct login *out, struct error *err) {
    size_t size = BASE64_DECODE_LENGTH(strlen(text));
    AUTO_FREE char *pair = xcalloc(size + 1, 1);
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    bool valid = base64_decode_update(&decoder, &size, (uint8_t *)pair, strlen(text), text);
    char *colon = strchr(pair, ':');
    if (!valid || !colon)
        return error_set(err, EINVAL, "\"auth\" is not USER:PASSWORD in base64");
    *colon++ = '\0';
    colon[strcspn(colon, "\r\n")] = '\0'; /* as `echo USER:PASSWORD | base64` leaves it */
    return fill(out, LOGIN_PASSWORD, pair, colon, err);
}

static int read_entry(const struct json *entry, struct login *out, struct error *err) {
    const char *text = json_get_string(entry, "registrytoken");
    if (!text_is_empty(text))
        return fill(out, LOGIN_REGISTRY_TOKEN, "", text, err);
    text = json_get_string(entry, "identitytoken");
    if (!text_is_empty(text))
        return fill(out, LOGIN_IDENTITY_TOKEN, "", text, err);
    text = json_get_string(entry, "auth");
    if (!text_is_empty(text))
        return decode_pair(text, out, err);
    return fill(out, LOGIN_PASSWORD, json_get_string(entry, "username") ?: "",
                json_get_string(entry, "password") ?: "", err);
}

static int read_reply(struct buffer *reply, struct arena *arena, struct login *out,
                      struct error *err) {
    const struct json *tree = NULL;
    if (reply->size <= LOGIN_FILE_MAX &&
        json_parse(buffer_text(reply), reply->size, arena, &tree, err) < 0)
        tree = NULL;
    const char *user = json_get_string(tree, "Username"), *secret = json_get_string(tree, "Secret");
    if (!user || !secret)
        return error_set(err, EPROTO, "its reply is not JSON with Username and Secret");
    return fill(out, text_equal(user, HELPER_TOKEN_USER) ? LOGIN_IDENTITY_TOKEN : LOGIN_PASSWORD,
                user, secret, err);
}

static int ask_helper(const char *suffix, const char *server, struct arena *arena,
                      struct login *out, struct error *err) {
    const char *name = arena_format(arena, HELPER_PREFIX "%s", suffix);
    char path[PATH_MAX];
    if (strchr(name, '/') || program_find(name, getenv("PATH") ?: DEFAULT_PATH, path, err) < 0)
        return error_set(err, ENOEXEC, "the credential helper %s is not in PATH", name);
    AUTO_BUFFER struct buffer input = { 0 }, reply = { 0 };
    buffer_append_text(&input, server);
    const struct subprocess helper = { .path = path,
                                       .argv = (const char *[]){ name, "get", NULL },
                                       .input = &input,
                                       .output = &reply,
                                       .timeout_ms = HELPER_TIMEOUT_MS };
    if (subprocess_run(&helper, err) == 0)
        return read_reply(&reply, arena, out, err) < 0 ? error_wrap(err, "%s", name) : 0;
    const char *said = buffer_text(&reply);
    if (strstr(said, HELPER_HAS_NONE) || strstr(err->text, HELPER_HAS_NONE))
        return 0;
    if (*said && !strchr(said, '{')) /* JSON may hold the secret */
        error_set(err, err->code, "%s: %.*s", err->text, (int)MIN(strcspn(said, "\n"), 200), said);
    return error_wrap(err, "%s", name);
}

static const struct json *best_member(const struct json *object,
                                      const struct registry_address *address) {
    const struct json *best = NULL;
    size_t best_fit = 0;
    if (!object || object->type != JSON_OBJECT)
        return NULL;
    JSON_FOR_EACH(member, object) {
        size_t fit = registry_address_match(address, member->key);
        if (fit > best_fit) {
            best = member;
            best_fit = fit;
        }
    }
    return best;
}

static int search_file(const char *path, const struct registry_address *address, struct login *out,
                       struct error *err) {
    AUTO_ARENA struct arena arena = { 0 };
    const struct json *file;
    AUTO_BUFFER struct buffer text = { 0 };
    if (file_read(AT_FDCWD, path, LOGIN_FILE_MAX, &text, err) < 0)
        return err->code == ENOENT || err->code == ENOTDIR ? 0 : -err->code;
    if (strspn(buffer_text(&text), " \t\r\n") == text.size)
        return 0;
    if (json_parse(text.data, text.size, &arena, &file, err) < 0)
        return error_wrap(err, "%s", path);
    const struct json *own = best_member(json_get(file, "credHelpers"), address);
    const char *helper =
        own && own->type == JSON_STRING ? own->text : json_get_string(file, "credsStore");
    int result = text_is_empty(helper) ? 0 : ask_helper(helper, address->login, &arena, out, err);
    if (out->kind == LOGIN_NONE)
        result = read_entry(best_member(json_get(file, "auths"), address), out, err) ?: result;
    return result < 0 ? error_wrap(err, "%s", path) : 0;
}

int login_find(const struct registry_address *address, struct login *out, struct error *err) {
    *out = (struct login){ 0 };
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(places) && out->kind == LOGIN_NONE; i++) {
        const char *start = getenv(places[i].variable);
        if (text_is_empty(start) || (places[i].unless && !text_is_empty(getenv(places[i].unless))))
            continue;
        AUTO_FREE char *path = xformat("%s%s", start, places[i].path);
        struct error later;
        int found = search_file(path, address, out, result < 0 ? &later : err);
        result = result ?: found;
    }
    /* Where Podman keeps it for a user with no runtime folder, as root often is. */
    if (out->kind == LOGIN_NONE && !getenv("XDG_RUNTIME_DIR") && !getenv("REGISTRY_AUTH_FILE")) {
        AUTO_FREE char *path = xformat("/run/containers/%u/auth.json", getuid());
        if (result == 0 && access(path, R_OK) == 0)
            result = search_file(path, address, out, err);
    }
    return out->kind == LOGIN_NONE ? result : 0;
}
