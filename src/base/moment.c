#include "base/moment.h"

#include "base/memory.h"
#include "base/names.h"
#include "base/number.h"
#include "base/scope.h"

#include <string.h>
#include <time.h>

#define SECOND INT64_C(1000000000)

/* The next `size` characters as a decimal, in nanoseconds. */
static bool take_amount(const char **text, size_t size, int64_t unit, int64_t *out) {
    AUTO_FREE char *digits = xstrndup(*text, size);
    struct error ignored;
    uint64_t amount = 0;
    if (number_parse_scaled(digits, (uint64_t)unit, &amount, &ignored) < 0 || amount > INT64_MAX)
        return false;
    *text += size;
    *out = (int64_t)amount;
    return true;
}

static bool parse_ago(const char *text, int64_t now, int64_t *out) {
    static const struct name units[] = { { "ns", 1 },
                                         { "us", 1000 },
                                         { "ms", 1000000 },
                                         { "s", SECOND },
                                         { "m", 60 * SECOND },
                                         { "h", 3600 * SECOND },
                                         { 0 } };
    do {
        size_t size = strspn(text, "0123456789.");
        AUTO_FREE char *letters = xstrndup(text + size, strspn(text + size, "nusmh"));
        const struct name *unit = name_find(units, letters);
        int64_t amount = 0;
        if (!unit || !take_amount(&text, size, unit->value, &amount))
            return false;
        text += strlen(letters);
        now = MAX(now - amount, 0);
    } while (*text);
    *out = now;
    return true;
}

static bool parse_date(const char *text, int64_t *out) {
    static const char *const layouts[] = { "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d" };
    struct tm date, zone = { 0 };
    const char *rest = NULL;
    for (size_t i = 0; !rest && i < COUNT_OF(layouts); i++) {
        date = (struct tm){ .tm_isdst = -1 };
        rest = strptime(text, layouts[i], &date);
    }
    if (!rest)
        return false;
    int64_t fraction = 0;
    if (*rest == '.')
        for (int64_t place = SECOND / 10; *++rest >= '0' && *rest <= '9'; place /= 10)
            fraction += (*rest - '0') * place;
    const char *end = *rest ? strptime(rest, "%z", &zone) : rest;
    if (!end || *end)
        return false;
    int64_t seconds = *rest ? timegm(&date) - zone.tm_gmtoff : mktime(&date);
    *out = MIN(MAX(seconds, 0), INT64_MAX / SECOND - 1) * SECOND + fraction;
    return true;
}

int moment_parse(const char *text, int64_t now, int64_t *out, struct error *err) {
    const char *whole = text;
    if (parse_ago(text, now, out) || take_amount(&whole, strlen(text), SECOND, out) ||
        parse_date(text, out))
        return 0;
    return error_set(err, EINVAL, "'%s' is not a time such as 10m or 2026-01-02T15:04:05Z", text);
}
