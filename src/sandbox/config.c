#include "sandbox/config.h"
#include "spec/process.h"

#include <errno.h>
#include <signal.h>

const struct name sandbox_network_names[] = {
    { "none", SANDBOX_NETWORK_NONE },
    { "host", SANDBOX_NETWORK_HOST },
    { "nat", SANDBOX_NETWORK_NAT },
    { "bridge", SANDBOX_NETWORK_NAT },
    { 0 },
};

const struct name sandbox_mount_type_names[] = {
    { "bind", SANDBOX_MOUNT_BIND },
    { "tmpfs", SANDBOX_MOUNT_TMPFS },
    { 0 },
};

#define AT(member) .offset = offsetof(struct sandbox_mount, member)
static const struct json_field mount_fields[] = {
    { "type", json_enum, AT(type), .required = true, .names = sandbox_mount_type_names },
    { "source", json_string, AT(source) },
    { "origin", json_string, AT(origin) },
    { "target", json_string, AT(target), .required = true },
    { "read_only", json_bool, AT(read_only) },
    { "options", json_strings, AT(options) },
    { 0 },
};
#undef AT

#define AT(member) .offset = offsetof(struct sandbox_ulimit, member)
static const struct json_field ulimit_fields[] = {
    { "type", json_enum, AT(type), .required = true, .names = oci_rlimit_names },
    { "soft", json_u64, AT(soft), .required = true },
    { "hard", json_u64, AT(hard), .required = true },
    { 0 },
};
#undef AT

#define AT(member) .offset = offsetof(struct sandbox_config, member)
static const struct json_field config_fields[] = {
    { "id", json_string, AT(id), .required = true },
    { "name", json_string, AT(name), .required = true },
    { "created", json_i64, AT(created), .required = true },
    { "image", json_string, AT(image), .required = true },
    { "image_id", json_string, AT(image_id), .required = true },
    { "hostname", json_string, AT(hostname), .required = true },
    { "labels", json_map, AT(labels) },
    { "idle", json_bool, AT(idle) },
    { "command", json_strings, AT(command) },
    { "input", json_bool, AT(input) },
    { "terminal", json_bool, AT(terminal) },
    { "environment", json_strings, AT(environment) },
    { "secret_names", json_strings, AT(secret_names) },
    { "user", json_string, AT(user) },
    { "directory", json_string, AT(directory), .required = true },
    { "mounts", json_list, AT(mounts), .item = json_object, .fields = mount_fields,
      .size = sizeof(struct sandbox_mount) },
    { "allow", json_strings, AT(allow) },
    { "ulimits", json_list, AT(ulimits), .item = json_object, .fields = ulimit_fields,
      .size = sizeof(struct sandbox_ulimit) },
    { "extra_hosts", json_strings, AT(extra_hosts) },
    { "ports", json_strings, AT(ports) },
    { "plugin_store", json_string, AT(plugins.store) },
    { "plugins", json_strings, AT(plugins.builds) },
    { "memory", json_u64, AT(limits.memory) },
    { "nano_cpus", json_u64, AT(limits.nano_cpus) },
    { "pids", json_u64, AT(limits.pids) },
    { "disk", json_u64, AT(limits.disk) },
    { "hardened", json_bool, AT(security.hardened) },
    { "no_new_privileges", json_bool, AT(security.no_new_privileges) },
    { "cap_add", json_strings, AT(security.cap_add) },
    { "cap_drop", json_strings, AT(security.cap_drop) },
    { "seccomp", json_string, AT(security.seccomp) },
    { "network", json_enum, AT(network), .required = true, .names = sandbox_network_names },
    { "read_only", json_bool, AT(read_only) },
    { "nat_subnet", json_string, AT(nat.subnet) },
    { "nat_allow", json_strings, AT(nat.allowances) },
    { "auto_remove", json_bool, AT(auto_remove) },
    { "fill_tmpfs", json_bool, AT(fill_tmpfs) },
    { "always_logs", json_bool, AT(always_logs) },
    { "ttl_ms", json_u64, AT(ttl_ms) },
    { "stop_signal", json_int, AT(stop_signal) },
    { 0 },
};
#undef AT

int64_t sandbox_config_expiry(const struct sandbox_config *config) {
    int64_t ttl_ns = (int64_t)MIN(config->ttl_ms, SANDBOX_TTL_MS_MAX) * 1000 * 1000;
    return ttl_ns ? config->created + ttl_ns : 0;
}

int sandbox_config_stop_signal(const struct sandbox_config *config) {
    return config->stop_signal ?: SIGTERM;
}

static void encode_mount(struct json_writer *writer, const struct sandbox_mount *mount) {
    json_begin_object(writer, NULL);
    json_put_string(writer, "type", name_of(sandbox_mount_type_names, mount->type));
    json_put_exact(writer, "source", mount->source);
    json_put_exact(writer, "origin", mount->origin);
    json_put_exact(writer, "target", mount->target);
    json_put_bool(writer, "read_only", mount->read_only);
    json_put_exact_strings(writer, "options", mount->options);
    json_end_object(writer);
}

static void encode_ulimits(struct json_writer *writer, struct sandbox_ulimits ulimits) {
    json_begin_array(writer, "ulimits");
    FOR_EACH(limit, ulimits) {
        json_begin_object(writer, NULL);
        json_put_string(writer, "type", name_of(oci_rlimit_names, limit->type));
        json_put_u64(writer, "soft", limit->soft);
        json_put_u64(writer, "hard", limit->hard);
        json_end_object(writer);
    }
    json_end_array(writer);
}

void sandbox_config_encode(const struct sandbox_config *config, struct buffer *out) {
    struct json_writer writer = json_writer_open(out, JSON_COMPACT);
    json_begin_object(&writer, NULL);
    json_put_i64(&writer, "version", SANDBOX_FORMAT);
    json_put_string(&writer, "id", config->id);
    json_put_string(&writer, "name", config->name);
    json_put_i64(&writer, "created", config->created);
    json_put_exact(&writer, "image", config->image);
    json_put_exact(&writer, "image_id", config->image_id);
    json_put_exact(&writer, "hostname", config->hostname);
    json_put_map(&writer, "labels", config->labels);
    json_put_bool(&writer, "idle", config->idle);
    json_put_exact_strings(&writer, "command", config->command);
    json_put_bool(&writer, "input", config->input);
    json_put_bool(&writer, "terminal", config->terminal);
    json_put_exact_strings(&writer, "environment", config->environment);
    json_put_exact_strings(&writer, "secret_names", config->secret_names);
    json_put_exact(&writer, "user", config->user);
    json_put_exact(&writer, "directory", config->directory);
    json_begin_array(&writer, "mounts");
    FOR_EACH(mount, config->mounts)
        encode_mount(&writer, mount);
    json_end_array(&writer);
    json_put_strings(&writer, "allow", config->allow);
    encode_ulimits(&writer, config->ulimits);
    json_put_strings(&writer, "extra_hosts", config->extra_hosts);
    json_put_strings(&writer, "ports", config->ports);
    json_put_exact(&writer, "plugin_store", config->plugins.store);
    json_put_strings(&writer, "plugins", config->plugins.builds);
    json_put_u64(&writer, "memory", config->limits.memory);
    json_put_u64(&writer, "nano_cpus", config->limits.nano_cpus);
    json_put_u64(&writer, "pids", config->limits.pids);
    json_put_u64(&writer, "disk", config->limits.disk);
    json_put_bool(&writer, "hardened", config->security.hardened);
    json_put_bool(&writer, "no_new_privileges", config->security.no_new_privileges);
    json_put_strings(&writer, "cap_add", config->security.cap_add);
    json_put_strings(&writer, "cap_drop", config->security.cap_drop);
    json_put_exact(&writer, "seccomp", config->security.seccomp);
    json_put_string(&writer, "network", name_of(sandbox_network_names, config->network));
    json_put_bool(&writer, "read_only", config->read_only);
    json_put_string(&writer, "nat_subnet", config->nat.subnet);
    json_put_strings(&writer, "nat_allow", config->nat.allowances);
    json_put_bool(&writer, "auto_remove", config->auto_remove);
    json_put_bool(&writer, "fill_tmpfs", config->fill_tmpfs);
    json_put_bool(&writer, "always_logs", config->always_logs);
    json_put_u64(&writer, "ttl_ms", config->ttl_ms);
    json_put_i64(&writer, "stop_signal", config->stop_signal);
    json_end_object(&writer);
    json_writer_close(&writer);
}

int sandbox_config_decode(const char *text, size_t size, struct arena *arena,
                          struct sandbox_config *out, struct error *err) {
    static const struct json_field version_field[] = {
        { "version", json_u32, .offset = 0, .required = true },
        { 0 },
    };
    const struct json *record = NULL;
    uint32_t version = 0;
    if (json_parse(text, size, arena, &record, err) < 0 ||
        json_decode(record, version_field, &version, arena, err) < 0)
        return -err->code;
    if (version > SANDBOX_FORMAT)
        return error_set(err, EPROTONOSUPPORT,
                         "made by a newer sandbar (format %u; this one reads up to %d)", version,
                         SANDBOX_FORMAT);
    *out = (struct sandbox_config){ 0 };
    return json_decode(record, config_fields, out, arena, err);
}
