/* Limits as unit properties. At every reload systemd writes the files that it knows from these,
 * and leaves the others alone. */
#include "cgroup/properties.h"

#include "base/number.h"
#include "base/scope.h"
#include "base/text.h"

#include <inttypes.h>

enum { MICROSECONDS = 1000000, PERCENT = MICROSECONDS / 100, DEFAULT_PERIOD = 100000 };
enum { DEFAULT_WEIGHT = 100, CPUS_MAX = 8192 };

void property_begin(struct json_writer *out, const char *name) {
    json_begin_object(out, NULL);
    json_put_string(out, "name", name);
}

void property_end(struct json_writer *out, const char *type) {
    json_put_string(out, "type", type);
    json_end_object(out);
}

void property_put_bool(struct json_writer *out, const char *name, bool value) {
    property_begin(out, name);
    json_put_bool(out, "value", value);
    property_end(out, "b");
}

void property_put_u64(struct json_writer *out, const char *name, uint64_t value) {
    property_begin(out, name);
    json_put_u64(out, "value", value);
    property_end(out, "t");
}

void property_put_string(struct json_writer *out, const char *name, const char *value) {
    property_begin(out, name);
    json_put_string(out, "value", value);
    property_end(out, "s");
}

void property_put_list_of_one(struct json_writer *out, const char *name, const char *value) {
    property_begin(out, name);
    json_put_strings(out, "value", (struct strings){ (const char *[]){ value, NULL }, 1 });
    property_end(out, "as");
}

/* Several files feed the CPU's properties, so those are written last. */
struct translation {
    struct json_writer *out;
    uint64_t quota, period, weight;
    bool has_quota, has_weight, idle;
};
typedef int translator(struct translation *state, const char *name, char *value, struct error *err);

static int parse_limit(const char *text, uint64_t *out, struct error *err) {
    *out = UINT64_MAX;
    if (text_equal(text, "max") || text_equal(text, "-1"))
        return 0;
    return text[strspn(text, "0123456789")] ? number_parse_size(text, out, err)
                                            : number_parse_u64(text, UINT64_MAX, out, err);
}

static int limit(struct translation *state, const char *name, char *value, struct error *err) {
    uint64_t number;
    if (parse_limit(value, &number, err) < 0)
        return -err->code;
    property_put_u64(state->out, name, number);
    return 0;
}

/* systemd refuses a ceiling of 0. One byte is no page, and one task can make no other. */
static int ceiling(struct translation *state, const char *name, char *value, struct error *err) {
    return limit(state, name, text_equal(value, "0") ? (char[]){ "1" } : value, err);
}

/* systemd sets only those devices' own weights that it was told of. */
static int io_weight(struct translation *state, const char *name, char *value, struct error *err) {
    value += text_after(value, "default ") ? strlen("default ") : 0;
    return strchr(value, ':') ? 0 : limit(state, name, value, err);
}

/* systemd maps its weights above the default, up to 10000, onto BFQ's, up to 1000. */
static int bfq_weight(struct translation *state, const char *name, char *value, struct error *err) {
    uint64_t weight;
    if (strchr(value, ':'))
        return 0;
    if (number_parse_u64(text_after(value, "default ") ?: value, 1000, &weight, err) < 0)
        return -err->code;
    property_put_u64(state->out, name,
                     weight + (weight > DEFAULT_WEIGHT ? (weight - DEFAULT_WEIGHT) * 10 : 0));
    return 0;
}

static int bit_mask(struct translation *state, const char *name, char *value, struct error *err) {
    uint8_t mask[CPUS_MAX / 8] = { 0 };
    size_t size = 0;
    for (char *range; (range = strsep(&value, ", "));) {
        if (!*range)
            continue;
        const char *from = strsep(&range, "-");
        uint64_t first, last;
        if (number_parse_u64(from, CPUS_MAX - 1, &first, err) < 0 ||
            number_parse_u64(range ?: from, CPUS_MAX - 1, &last, err) < 0)
            return -err->code;
        for (uint64_t bit = first; bit <= last; bit++)
            mask[bit / 8] |= 1U << bit % 8;
        size = MAX(size, last / 8 + 1);
    }
    property_begin(state->out, name);
    json_begin_array(state->out, "value");
    for (size_t i = 0; i < size; i++)
        json_put_u64(state->out, NULL, mask[i]);
    json_end_array(state->out);
    property_end(state->out, "ay");
    return 0;
}

static int cpu_period(struct translation *state, const char *name, char *value, struct error *err) {
    (void)name;
    state->has_quota = true;
    return number_parse_u64(value, MICROSECONDS, &state->period, err);
}

static int cpu_quota(struct translation *state, const char *name, char *value, struct error *err) {
    state->has_quota = true;
    if (parse_limit(strsep(&value, " "), &state->quota, err) < 0)
        return -err->code;
    return value ? cpu_period(state, name, value, err) : 0;
}

static int cpu_weight(struct translation *state, const char *name, char *value, struct error *err) {
    (void)name;
    state->has_weight = true;
    return number_parse_u64(value, UINT64_MAX, &state->weight, err);
}

static int cpu_idle(struct translation *state, const char *name, char *value, struct error *err) {
    (void)name, (void)err;
    state->idle = !text_equal(value, "0");
    return 0;
}

static const struct known_file {
    const char *file, *property;
    translator *translate;
} known_files[] = {
    { "memory.min", "MemoryMin", limit },
    { "memory.low", "MemoryLow", limit },
    { "memory.high", "MemoryHigh", ceiling },
    { "memory.max", "MemoryMax", ceiling },
    { "memory.swap.max", "MemorySwapMax", limit },
    { "memory.limit_in_bytes", "MemoryLimit", ceiling },
    { "pids.max", "TasksMax", ceiling },
    { "cpu.shares", "CPUShares", limit },
    { "cpu.weight", NULL, cpu_weight },
    { "cpu.idle", NULL, cpu_idle },
    { "cpu.max", NULL, cpu_quota },
    { "cpu.cfs_quota_us", NULL, cpu_quota },
    { "cpu.cfs_period_us", NULL, cpu_period },
    { "cpuset.cpus", "AllowedCPUs", bit_mask },
    { "cpuset.mems", "AllowedMemoryNodes", bit_mask },
    { "io.weight", "IOWeight", io_weight },
    { "io.bfq.weight", "IOWeight", bfq_weight },
    { "blkio.weight", "BlockIOWeight", io_weight },
    { "blkio.bfq.weight", "BlockIOWeight", io_weight },
};

/* A reload reads the quota back from a file that holds whole percents. Rounding up keeps it from
 * falling below what was asked for. */
static uint64_t quota_per_second(uint64_t quota, uint64_t period) {
    if (quota > UINT64_MAX / MICROSECONDS / 2 || period == 0)
        return UINT64_MAX;
    return howmany(quota * MICROSECONDS, period * PERCENT) * PERCENT;
}

static void put_cpu(const struct translation *state, bool v2) {
    if (state->has_quota) {
        property_put_u64(state->out, "CPUQuotaPeriodUSec", state->period);
        property_put_u64(state->out, "CPUQuotaPerSecUSec",
                         quota_per_second(state->quota, state->period));
    }
    if (v2 && (state->has_weight || state->idle)) /* a weight of 0 is systemd's word for idle */
        property_put_u64(state->out, "CPUWeight", state->idle ? 0 : state->weight);
}

int properties_from_settings(const struct cgroup_settings *settings, struct json_writer *out,
                             struct error *err) {
    struct translation state = { .out = out, .quota = UINT64_MAX, .period = DEFAULT_PERIOD };
    FOR_EACH(setting, *settings)
        for (size_t i = 0; i < COUNT_OF(known_files); i++) {
            const struct known_file *known = &known_files[i];
            if (!text_equal(setting->file, known->file) ||
                (!settings->v2 && known->translate == bit_mask))
                continue;
            AUTO_FREE char *value = xstrndup(setting->value, strcspn(setting->value, "\n"));
            if (known->translate(&state, known->property, value, err) < 0)
                return error_wrap(err, "linux.resources.%s", setting->field);
        }
    put_cpu(&state, settings->v2);
    return 0;
}

static void put_allowed_device(const struct device_rule *rule, struct json_writer *out) {
    const char *kind = rule->type == 'b' ? "block" : "char";
    AUTO_FREE char *devices =
        rule->major == DEVICE_ANY ? xformat("%s-*", kind)
        : rule->minor == DEVICE_ANY
            ? xformat("%s-%" PRId64, kind, rule->major)
            : xformat("/dev/%s/%" PRId64 ":%" PRId64, kind, rule->major, rule->minor);
    AUTO_FREE char *access =
        xformat("%s%s%s", rule->access & DEVICE_READ ? "r" : "",
                rule->access & DEVICE_WRITE ? "w" : "", rule->access & DEVICE_MKNOD ? "m" : "");
    json_put_strings(out, NULL, (struct strings){ (const char *[]){ devices, access, NULL }, 2 });
}

static void put_allowed_devices(const struct device_rules *rules, struct json_writer *out) {
    property_begin(out, "DeviceAllow");
    json_begin_array(out, "value");
    FOR_EACH(rule, *rules)
        put_allowed_device(rule, out);
    json_end_array(out);
    property_end(out, "a(ss)");
}

int properties_from_devices(const struct device_policy *policy, struct json_writer *out,
                            struct error *err) {
    FOR_EACH(rule, policy->exceptions)
        if (policy->allow || (rule->major == DEVICE_ANY && rule->minor != DEVICE_ANY))
            return error_set(err, ENOTSUP, "on cgroup v1, systemd cannot %s",
                             policy->allow ? "deny single devices" : "match a minor number alone");
    property_put_string(out, "DevicePolicy", policy->allow ? "auto" : "strict");
    put_allowed_devices(&(struct device_rules){ 0 }, out); /* any other list adds to the old one */
    put_allowed_devices(&policy->exceptions, out);
    return 0;
}
