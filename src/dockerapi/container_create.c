/* POST /containers/create */
#include "base/scope.h"
#include "base/text.h"
#include "container/plugins.h"
#include "dockerapi/container.h"
#include "dockerapi/handlers.h"
#include "dockerapi/host_config.h"
#include "dockerapi/host_mounts.h"
#include "dockerapi/strict.h"
#include "image/image.h"
#include "linux/environment.h"
#include "linux/signals.h"
#include "plugin/coexistence.h"
#include "plugin/store.h"
#include "sandbox/launcher.h"
#include "sandbox/mounts.h"
#include "sandbox/sandbox.h"

enum { LABELS_MAX = 1024 };

struct creation {
    const char *image, *hostname, *user, *directory, *stop_signal;
    struct strings environment, command, entrypoint;
    struct string_map labels;
    const struct json *host, *exposed, *volumes, *networking, *health;
    bool terminal, input, no_network;
    const char *plugins_of_image;
    bool later_flag; /* these are only checked here, and read from the record */
    int later_number;
};

#define AT(member) .offset = offsetof(struct creation, member)
static const struct json_field fields[] = {
    { "Image", json_string, AT(image), .required = true },
    { "Hostname", json_string, AT(hostname) },
    { "User", json_string, AT(user) },
    { "WorkingDir", json_string, AT(directory) },
    { "StopSignal", json_string, AT(stop_signal) },
    { "Env", json_environment, AT(environment) },
    { "Cmd", json_words, AT(command) },
    { "Entrypoint", json_words, AT(entrypoint) },
    { "Labels", json_map, AT(labels) },
    { "HostConfig", json_any, AT(host) },
    { "ExposedPorts", json_any, AT(exposed) },
    { "Volumes", json_any, AT(volumes) },
    { "NetworkingConfig", json_any, AT(networking) },
    { "Healthcheck", json_any, AT(health) },
    { "Tty", json_bool, AT(terminal) },
    { "OpenStdin", json_bool, AT(input) },
    { "NetworkDisabled", json_bool, AT(no_network) },
    { "StdinOnce", json_bool, AT(later_flag) },
    { "AttachStdin", json_bool, AT(later_flag) },
    { "AttachStdout", json_bool, AT(later_flag) },
    { "AttachStderr", json_bool, AT(later_flag) },
    { "StopTimeout", json_int, AT(later_number) },
    { "name", .decode = json_ignored }, /* dockerode repeats the query in the body */
    { "platform", .decode = json_ignored },
    { 0 },
};

static struct strings copy_words(struct strings words, struct arena *arena) {
    struct strings copy = { 0 };
    FOR_EACH(word, words)
        *LIST_ADD(arena, copy) = arena_strdup(arena, *word);
    return copy;
}

/* Fills in the entrypoint and the command by Docker's rules. */
static int consult_image(struct api_call *call, struct creation *wanted, struct error *err) {
    struct arena *arena = &call->arena;
    AUTO_IMAGE struct image image = { 0 };
    bool names_folder = *wanted->image == '/';
    int result =
        *wanted->image == '.' ? -ENOENT : image_resolve(call->home, wanted->image, &image, err);
    if (result == -ENOENT || (result >= 0 && *image.id == '/' && !names_folder))
        return error_set(err, ENOENT, "No such image: %s", wanted->image);
    if (result < 0)
        return result;
    if (names_folder) {
        if (host_mounts_check(call, image.id, wanted->image, err) < 0)
            return -err->code;
        wanted->image = arena_strdup(arena, image.id);
    }
    if (wanted->entrypoint.count == 0 && wanted->command.count == 0)
        wanted->command = copy_words(image.config.cmd, arena);
    if (!wanted->entrypoint.items)
        wanted->entrypoint = copy_words(image.config.entrypoint, arena);
    if (wanted->entrypoint.count == 1 && !*wanted->entrypoint.items[0])
        wanted->entrypoint = (struct strings){ 0 };
    wanted->plugins_of_image =
        arena_strdup(arena, environment_get(image.config.env, PLUGINS_VARIABLE) ?: "");
    return 0;
}

/* A client may only pick among what is installed. */
static int choose_plugins(struct api_call *call, const struct creation *wanted,
                          struct sandbox_plugins *plugins, struct error *err) {
    struct arena *arena = &call->arena;
    const char *label = string_map_get(&wanted->labels, PLUGINS_ANNOTATION) ?: "";
    const char *variable =
        environment_get(wanted->environment, PLUGINS_VARIABLE) ?: wanted->plugins_of_image;
    if (!*label && text_is_empty(variable))
        return 0;
    *LIST_ADD(arena, plugins->requests) = label;
    *LIST_ADD(arena, plugins->requests) = variable;
    AUTO_FREE char *store = plugin_store_path(call->home->path);
    AUTO_PLUGIN_SET struct plugin_set set = { 0 };
    if (plugin_set_resolve(store, plugins->requests, PLUGIN_INSTALLED_ONLY, &set, err) < 0 ||
        plugin_check_set(&set, err) < 0) {
        err->code = EINVAL;
        return error_wrap(err, "%s", *label ? PLUGINS_ANNOTATION : PLUGINS_VARIABLE);
    }
    *plugins = (struct sandbox_plugins){ .store = arena_strdup(arena, store) };
    FOR_EACH(build, set)
        *LIST_ADD(arena, plugins->builds) = arena_strdup(arena, build->id);
    return 0;
}

static int apply_labels(struct string_map given, struct arena *arena, struct string_map *labels,
                        struct error *err) {
    if (given.count > LABELS_MAX)
        return error_set(err, E2BIG, "more than %d labels", LABELS_MAX);
    struct string_map defaults = *labels;
    *labels = given;
    FOR_EACH(label, defaults)
        if (!string_map_get(&given, label->key))
            *LIST_ADD(arena, *labels) = *label;
    return 0;
}

/* docker-py lists the targets of its binds there too. */
static int check_volumes(const struct json *volumes, const struct sandbox_config *config,
                         struct arena *arena, struct error *err) {
    if (!volumes || volumes->type != JSON_OBJECT)
        return 0;
    JSON_FOR_EACH(volume, volumes) {
        struct sandbox_mount place;
        const char *path = arena_copy(arena, volume->key, strcspn(volume->key, ":"));
        if (mount_parse_tmpfs(path, arena, &place, err) < 0)
            return error_set(err, EINVAL, "Config.Volumes: '%s' is not an absolute path", path);
        bool mounted = false;
        FOR_EACH(mount, config->mounts)
            mounted |= text_equal(mount->target, place.target);
        if (!mounted)
            return error_set(err, ENOTSUP,
                             "sandbar does not support anonymous volumes, such as %s; bind a "
                             "folder of the host, or use a tmpfs",
                             path);
    }
    return 0;
}

/* Naming a network asks for it, even with no settings, and it may be meant to isolate. */
static int check_networks(const struct json *networking, int network, struct arena *arena,
                          struct error *err) {
    static const struct json_field known[] = { { "EndpointsConfig", .decode = json_ignored },
                                               { 0 } };
    if (strict_decode(networking, "NetworkingConfig", known, &(int){ 0 }, arena, err) < 0)
        return -err->code;
    const struct json *endpoints = json_get(networking, "EndpointsConfig");
    if (!endpoints || endpoints->type == JSON_NULL)
        return 0;
    if (endpoints->type != JSON_OBJECT)
        return error_set(err, EINVAL, "NetworkingConfig.EndpointsConfig: expected an object");
    JSON_FOR_EACH(endpoint, endpoints) {
        const struct name *named = name_find(sandbox_network_names, endpoint->key);
        if (!text_equal(endpoint->key, "default") && (!named || (int)named->value != network))
            return error_set(err, ENOTSUP,
                             "sandbar does not support joining the network '%s'; set NetworkMode "
                             "to bridge, host or none",
                             endpoint->key);
        if (!strict_is_zero(endpoint))
            return error_set(err, ENOTSUP, "sandbar does not support settings in EndpointsConfig");
    }
    return 0;
}

static int check_health(const struct json *health, struct error *err) {
    const struct json *test = json_get(health, "Test");
    const struct json *kind = test && test->type == JSON_ARRAY ? test->first : NULL;
    if (strict_is_zero(health) ||
        (kind && kind->type == JSON_STRING && text_equal(kind->text, "NONE")))
        return 0;
    return error_set(err, ENOTSUP, "sandbar does not support Config.Healthcheck");
}

static const char *unless_empty(const char *text, const char *otherwise) {
    return text_is_empty(text) ? otherwise : text;
}

static int apply(struct api_call *call, const struct creation *wanted,
                 struct sandbox_config *config, struct error *err) {
    struct arena *arena = &call->arena;
    const char *name = api_query(call, "name");
    config->name = name ? text_after(name, "/") ?: name : NULL;
    config->image = wanted->image;
    config->hostname = unless_empty(wanted->hostname, config->hostname);
    config->user = unless_empty(wanted->user, config->user);
    config->directory = unless_empty(wanted->directory, config->directory);
    config->input = wanted->input;
    config->terminal = wanted->terminal;
    config->always_logs = true;
    config->entrypoint = "";
    config->command = copy_words(wanted->entrypoint, arena);
    FOR_EACH(word, wanted->command)
        *LIST_ADD(arena, config->command) = *word;
    FOR_EACH(variable, wanted->environment)
        *LIST_ADD(arena, config->environment) = *variable;
    config->stop_signal = signal_parse(unless_empty(wanted->stop_signal, "0"), err);
    if (config->stop_signal < 0)
        return error_wrap(err, "Config.StopSignal");
    if (apply_labels(wanted->labels, arena, &config->labels, err) < 0 ||
        choose_plugins(call, wanted, &config->plugins, err) < 0 ||
        host_config_apply(call, wanted->host, wanted->exposed, config, err) < 0 ||
        check_networks(wanted->networking, config->network, arena, err) < 0 ||
        check_health(wanted->health, err) < 0)
        return -err->code;
    if (wanted->no_network)
        config->network = SANDBOX_NETWORK_NONE;
    return check_volumes(wanted->volumes, config, arena, err);
}

static int make(struct api_call *call, const struct creation *wanted, struct sandbox *sandbox,
                struct error *err) {
    struct sandbox_config config = { .network = SANDBOX_NETWORK_NAT };
    if (call->options->read_defaults(&config, &call->arena, err) < 0) {
        call->failure_status = 500;
        return -err->code;
    }
    if (apply(call, wanted, &config, err) >= 0 &&
        launcher_create(call->home, &config, sandbox, err) >= 0)
        return 0;
    if (err->code == ENOENT) /* a 404 would make the client pull the image */
        call->failure_status = 400;
    if (err->code == EEXIST && config.name)
        return error_set(err, EEXIST,
                         "Conflict. The container name \"/%s\" is already in use. You have to "
                         "remove that container to be able to reuse that name.",
                         config.name);
    return -err->code;
}

int api_container_create(struct api_call *call, struct error *err) {
    const struct json *body;
    struct creation wanted = { .image = "" };
    AUTO_SANDBOX struct sandbox sandbox = { 0 };
    if (api_body_json(call, &body, err) < 0 ||
        strict_decode(body, "Config", fields, &wanted, &call->arena, err) < 0 ||
        consult_image(call, &wanted, err) < 0 || make(call, &wanted, &sandbox, err) < 0)
        return -err->code;
    if (container_save_record(&sandbox, body, wanted.entrypoint, wanted.command, err) < 0) {
        struct error second;
        sandbox_remove(&sandbox, true, &second);
        return -err->code;
    }
    container_note(&sandbox);
    struct json_writer *writer = api_json(call);
    json_begin_object(writer, NULL);
    json_put_string(writer, "Id", sandbox.config.id);
    json_put_strings(writer, "Warnings", (struct strings){ 0 });
    json_end_object(writer);
    return api_reply_json(call, 201, err);
}
