#include "cmd/sandbar/sandbox_flags.h"

#include "base/number.h"
#include "base/text.h"
#include "cmd/sandbar/job_flags.h"
#include "cmd/sandbar/pull.h"
#include "linux/environment.h"
#include "policy/policy.h"
#include "sandbox/mounts.h"
#include "sandbox/security.h"

#include <errno.h>
#include <unistd.h>

enum { LABELS_MAX = 1024 };

/* The flags that need more work than being stored. */
struct sandbox_flags {
    struct job_flags job;
    struct strings volumes, tmpfs, labels;
    const char *memory, *cpus, *pids, *network, *ttl;
    struct strings cap_add, cap_drop, security_options;
    const char *disk;
    bool init;
};

static int resolve_limits(const struct sandbox_flags *flags, struct sandbox_limits *out,
                          struct error *err) {
    if (flags->memory && number_parse_size(flags->memory, &out->memory, err) < 0)
        return error_wrap(err, "--memory");
    if (flags->cpus &&
        number_parse_scaled(flags->cpus, NANO_CPUS_PER_CPU, &out->nano_cpus, err) < 0)
        return error_wrap(err, "--cpus");
    if (flags->cpus && !out->nano_cpus && strpbrk(flags->cpus, "123456789"))
        out->nano_cpus = 1; /* too small, rather than unlimited */
    int64_t pids = 0;
    if (flags->pids && number_parse_i64(flags->pids, -1, SANDBOX_PIDS_MAX, &pids, err) < 0)
        return error_wrap(err, "--pids-limit");
    if (flags->pids)
        out->pids = (uint64_t)MAX(pids, 0);
    return 0;
}

static int resolve_security(const struct sandbox_flags *flags, struct arena *arena,
                            struct sandbox_config *config, struct error *err) {
    struct sandbox_security *security = &config->security;
    FOR_EACH(name, flags->cap_add)
        if (security_add_capability(&security->cap_add, *name, arena, err) < 0)
            return error_wrap(err, "--cap-add");
    FOR_EACH(name, flags->cap_drop)
        if (security_add_capability(&security->cap_drop, *name, arena, err) < 0)
            return error_wrap(err, "--cap-drop");
    FOR_EACH(option, flags->security_options)
        if (security_add_option(security, *option, true, arena, err) < 0)
            return -err->code;
    if (flags->disk && number_parse_size(flags->disk, &config->limits.disk, err) < 0)
        return error_wrap(err, "--disk-limit");
    const char *lifted = flags->memory && !config->limits.memory ? "--memory"
                         : flags->pids && !config->limits.pids   ? "--pids-limit"
                         : flags->disk && !config->limits.disk   ? "--disk-limit"
                                                                 : NULL;
    if (lifted && security->hardened)
        return error_set(err, EPERM, "%s cannot be unlimited with --hardened", lifted);
    return 0;
}

static int resolve_ttl(const char *text, uint64_t *milliseconds, struct error *err) {
    if (!text)
        return 0;
    if (number_parse_scaled(text, 1000, milliseconds, err) < 0 &&
        number_parse_duration(text, milliseconds, err) < 0)
        return error_wrap(err, "--ttl");
    if (*milliseconds == 0 && strpbrk(text, "123456789"))
        *milliseconds = 1; /* too short, rather than none */
    return 0;
}

/* The caller's SANDBOX_ENV_X as X, and then `given`, so that those win. */
static struct strings with_host_variables(struct strings given, struct strings *secret_names,
                                          struct arena *arena) {
    struct strings all = { 0 };
    for (char **entry = environ; *entry; entry++) {
        const char *variable = text_after(*entry, "SANDBOX_ENV_");
        if (!variable || *variable == '=' || !strchr(variable, '='))
            continue;
        *LIST_ADD(arena, all) = variable;
        const char *name = arena_copy(arena, variable, strcspn(variable, "="));
        if (!environment_get(given, name))
            *LIST_ADD(arena, *secret_names) = name;
    }
    FOR_EACH(variable, given)
        *LIST_ADD(arena, all) = *variable;
    return all;
}

static int resolve_mounts(const struct sandbox_flags *flags, struct arena *arena,
                          struct sandbox_config *config, struct error *err) {
    FOR_EACH(volume, flags->volumes)
        if (mount_parse_volume(*volume, arena, LIST_ADD(arena, config->mounts), err) < 0)
            return -err->code;
    FOR_EACH(tmpfs, flags->tmpfs)
        if (mount_parse_tmpfs(*tmpfs, arena, LIST_ADD(arena, config->mounts), err) < 0)
            return -err->code;
    return 0;
}

static int add_label(const char *text, struct arena *arena, struct string_map *labels,
                     struct error *err) {
    char *value = arena_strdup(arena, text);
    const char *key = strsep(&value, "=");
    if (!*key || !utf8_is_valid(text, strlen(text)))
        return error_set(err, EINVAL, "--label '%s': expected KEY[=VALUE], in UTF-8", text);
    struct string_pair *slot = NULL;
    FOR_EACH(label, *labels)
        if (text_equal(label->key, key))
            slot = label;
    if (!slot && labels->count == LABELS_MAX)
        return error_set(err, E2BIG, "more than %d labels", LABELS_MAX);
    *(slot ?: LIST_ADD(arena, *labels)) = (struct string_pair){ key, value ?: "" };
    return 0;
}

static int resolve(const struct sandbox_flags *flags, struct arena *arena,
                   struct sandbox_config *config, struct error *err) {
    const struct name *network = name_find(sandbox_network_names, flags->network ?: "");
    if (flags->network && !network)
        return error_set(err, EINVAL, "--network '%s' is not supported; use none, nat or host",
                         flags->network);
    if (network)
        config->network = (int)network->value;
    FOR_EACH(label, flags->labels)
        if (add_label(*label, arena, &config->labels, err) < 0)
            return -err->code;
    struct job_settings settings;
    if (job_flags_resolve(&flags->job, arena, &settings, err) < 0 ||
        resolve_limits(flags, &config->limits, err) < 0 ||
        resolve_security(flags, arena, config, err) < 0 ||
        resolve_ttl(flags->ttl, &config->ttl_ms, err) < 0)
        return -err->code;
    config->environment = with_host_variables(settings.environment, &config->secret_names, arena);
    config->user = settings.user;
    config->directory = settings.directory;
    return resolve_mounts(flags, arena, config, err);
}

/* Before the caller's flags, which so replace a value and add to a list. */
static int read_host_defaults(const struct option_row *rows, struct strings *given,
                              struct arena *arena, struct error *err) {
    struct policy policy;
    struct strings words = { 0 }, operands;
    if (policy_load(arena, &policy, err) < 0)
        return -err->code;
    *LIST_ADD(arena, words) = "defaults";
    FOR_EACH(flag, policy.defaults)
        *LIST_ADD(arena, words) = *flag;
    const struct usage usage = { .more_options = rows, .more_given = given };
    if (options_parse(&usage, (int)words.count, (char **)words.items, arena, &operands, err) < 0)
        return error_wrap(err, "%s: defaults", policy.defaults_file);
    return 0;
}

enum reading { WHOLE, TWIN, TWIN_SWITCHES };

static int parse(const struct usage *usage, enum reading reading, int argc, char **argv,
                 struct arena *arena, struct sandbox_config *config, const char **pull,
                 struct error *err) {
    const bool is_twin = reading != WHOLE;
    struct sandbox_flags flags = { 0 };
    *pull = "never";
    const struct option_row rows[] = {
        { "name", 0, OPTION_STRING, &config->name, "NAME", "its name; otherwise one is made up" },
        { "pull", 0, OPTION_STRING, pull, "WHEN", "missing, always or never (the default)" },
        { "rm", 0, OPTION_FLAG, &config->auto_remove, NULL, "remove it when it stops" },
        { "ttl", 0, OPTION_STRING, &flags.ttl, "TIME",
          "kill and remove it after this long, as in 90 or 10m" },
        JOB_FLAG_ROWS(&flags.job),
        { "with", 0, OPTION_LIST, &config->plugins.requests, "PLUGIN[,PLUGIN]",
          "add plugins, as in jupyter,node@22" },
        { "volume", 'v', OPTION_LIST, &flags.volumes, "HOST:PATH[:ro]",
          "mount a folder or file of the host" },
        { "publish", 'p', OPTION_LIST, &config->ports, "[IP:][HOST_PORT:]PORT",
          "publish a port, on loopback unless IP is given" },
        { "allow", 0, OPTION_LIST, &config->allow, "HOST[:PORT]",
          "let it reach this name, *.name or CIDR block, by a proxy" },
        { "tmpfs", 0, OPTION_LIST, &flags.tmpfs, "PATH[:OPTIONS]", "mount a folder in memory" },
        { "read-only", 0, OPTION_FLAG, &config->read_only, NULL, "make its root read-only" },
        { "memory", 'm', OPTION_STRING, &flags.memory, "SIZE",
          "limit memory and swap, as in 512m" },
        { "cpus", 0, OPTION_STRING, &flags.cpus, "NUMBER", "limit processor time, as in 1.5" },
        { "pids-limit", 0, OPTION_STRING, &flags.pids, "NUMBER", "limit processes and threads" },
        { "disk-limit", 0, OPTION_STRING, &flags.disk, "SIZE",
          "limit what it writes outside volumes, as in 2g" },
        { "hardened", 0, OPTION_FLAG, &config->security.hardened, NULL,
          "for hostile code: no root, a read-only image, strict seccomp, limits" },
        { "cap-add", 0, OPTION_LIST, &flags.cap_add, "CAPABILITY", "add a capability, or ALL" },
        { "cap-drop", 0, OPTION_LIST, &flags.cap_drop, "CAPABILITY", "drop a capability, or ALL" },
        { "security-opt", 0, OPTION_LIST, &flags.security_options, "OPTION",
          "seccomp=FILE|strict|unconfined, or no-new-privileges" },
        { "network", 0, OPTION_STRING, &flags.network, "MODE", "none (the default), nat or host" },
        { "nat-allow", 0, OPTION_LIST, &config->nat.allowances, "host|CIDR[:PORT]",
          "let nat reach the host, or a private address" },
        { "nat-subnet", 0, OPTION_STRING, &config->nat.subnet, "CIDR",
          "where nat takes its address from" },
        { "init", 0, OPTION_FLAG, &flags.init, NULL, NULL }, /* the supervisor always is one */
        { "net", 0, OPTION_STRING, &flags.network, NULL, NULL },
        { "hostname", 'h', OPTION_STRING, &config->hostname, "NAME", "its host name" },
        { "label", 'l', OPTION_LIST, &flags.labels, "KEY[=VALUE]", "tag it, for ps --filter" },
        { 0 },
    };
    struct usage whole = *usage;
    whole.more_options = is_twin ? rows + 2 : rows; /* past --name and --pull */
    whole.more_given = &config->given_flags;
    struct strings operands = { 0 };
    if ((!is_twin && read_host_defaults(rows + 1, &config->given_flags, arena, err) < 0) ||
        options_parse(&whole, argc, argv, arena, &operands, err) < 0)
        return -err->code;
    config->image = operands.items[0];
    if (operands.count > 0)
        config->command = (struct strings){ operands.items + 1, operands.count - 1 };
    return reading == TWIN_SWITCHES ? 0 : resolve(&flags, arena, config, err);
}

int sandbox_flags_parse(const struct usage *usage, int argc, char **argv, struct arena *arena,
                        struct sandbox_config *config, struct error *err) {
    const char *pull;
    return sandbox_flags_read(usage, argc, argv, arena, config, &pull, err)
               ?: pull_by_policy(pull, config->image, err);
}

int sandbox_flags_read(const struct usage *usage, int argc, char **argv, struct arena *arena,
                       struct sandbox_config *config, const char **pull, struct error *err) {
    return parse(usage, WHOLE, argc, argv, arena, config, pull, err);
}

int sandbox_flags_parse_twin(const struct usage *usage, int argc, char **argv, struct arena *arena,
                             struct sandbox_config *config, struct error *err) {
    const char *never;
    return parse(usage, TWIN, argc, argv, arena, config, &never, err);
}

int sandbox_flags_switch_twin(const struct usage *usage, int argc, char **argv,
                              struct sandbox_config *twin, struct error *err) {
    AUTO_ARENA struct arena arena = { 0 };
    struct sandbox_config switched = { .read_only = twin->read_only,
                                       .auto_remove = twin->auto_remove,
                                       .security.hardened = twin->security.hardened };
    const char *never;
    if (parse(usage, TWIN_SWITCHES, argc, argv, &arena, &switched, &never, err) < 0)
        return -err->code;
    if (twin->security.hardened && !switched.security.hardened)
        return error_set(err, EPERM, "--hardened=false: a hardened sandbox's twin is hardened too");
    twin->read_only = switched.read_only;
    twin->auto_remove = switched.auto_remove;
    twin->security.hardened = switched.security.hardened;
    return 0;
}
