#include "dockerapi/host_extras.h"

#include "base/text.h"
#include "dockerapi/strict.h"
#include "sandbox/name.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <sys/resource.h>

enum { EXTRA_HOSTS_MAX = 1024, DOMAIN_NAME_MAX = 253 };

/* The supervisor is under them too, so those that would end it are left out. */
static const struct name resources[] = {
    { "core", RLIMIT_CORE },   { "memlock", RLIMIT_MEMLOCK }, { "nofile", RLIMIT_NOFILE },
    { "nproc", RLIMIT_NPROC }, { "stack", RLIMIT_STACK },     { 0 },
};

struct ulimit {
    const char *name;
    int64_t soft, hard; /* -1 is none */
};

#define AT(member) .offset = offsetof(struct ulimit, member)
static const struct json_field fields[] = {
    { "Name", json_string, AT(name), .required = true },
    { "Soft", json_i64, AT(soft), .min = -1, .max = INT64_MAX },
    { "Hard", json_i64, AT(hard), .min = -1, .max = INT64_MAX },
    { 0 },
};

static int add_ulimit(struct api_call *call, struct ulimit given, struct sandbox_config *config,
                      struct error *err) {
    const struct name *resource = name_find(resources, given.name);
    if (!resource)
        return error_set(err, ENOTSUP,
                         "sandbar supports only core, memlock, nofile, nproc and stack");
    const struct sandbox_ulimit limit = { (int)resource->value, (uint64_t)given.soft,
                                          (uint64_t)given.hard };
    if (limit.soft > limit.hard)
        return error_set(err, EINVAL, "the soft limit is above the hard one");
    FOR_EACH(earlier, config->ulimits)
        if (earlier->type == limit.type)
            return error_set(err, EINVAL, "it is given twice");
    struct rlimit own = { 0 };
    getrlimit(limit.type, &own);
    if (limit.hard > own.rlim_max && !call->options->allow_privileged)
        return error_set(err, EPERM,
                         "more than the server's own %llu needs 'sandbar serve --allow-privileged'",
                         (unsigned long long)own.rlim_max);
    *LIST_ADD(&call->arena, config->ulimits) = limit;
    return 0;
}

int host_ulimits_apply(struct api_call *call, const struct json *list,
                       struct sandbox_config *config, struct error *err) {
    if (!list)
        return 0;
    if (list->type != JSON_ARRAY)
        return error_set(err, EINVAL, "HostConfig.Ulimits: expected a list");
    JSON_FOR_EACH(item, list) {
        struct ulimit given = { .name = "" };
        if (strict_decode(item, "HostConfig.Ulimits", fields, &given, &call->arena, err) < 0)
            return -err->code;
        if (add_ulimit(call, given, config, err) < 0)
            return error_wrap(err, "HostConfig.Ulimits: %s", given.name);
    }
    return 0;
}

int host_names_apply(struct strings entries, struct arena *arena, struct sandbox_config *config,
                     struct error *err) {
    if (entries.count > EXTRA_HOSTS_MAX)
        return error_set(err, E2BIG, "more than %d ExtraHosts", EXTRA_HOSTS_MAX);
    FOR_EACH(entry, entries) {
        size_t size = strspn(*entry, SANDBOX_NAME_CHARACTERS);
        const char *address = text_after(*entry + size, ":") ?: text_after(*entry + size, "=");
        if (text_equal(address, "host-gateway"))
            return error_set(err, ENOTSUP,
                             "HostConfig.ExtraHosts: sandbar does not support host-gateway");
        struct in6_addr parsed;
        if (size == 0 || size > DOMAIN_NAME_MAX || !address ||
            inet_pton(strchr(address, ':') ? AF_INET6 : AF_INET, address, &parsed) != 1)
            return error_set(err, EINVAL, "HostConfig.ExtraHosts: '%s' is not NAME:ADDRESS",
                             *entry);
        *LIST_ADD(arena, config->extra_hosts) =
            arena_format(arena, "%s\t%.*s", address, (int)size, *entry);
    }
    return 0;
}
