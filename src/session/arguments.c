#include "session/handlers.h"

#include <errno.h>
#include <stdlib.h>

int call_decode(struct call *call, const struct json_field *fields, void *out, struct error *err) {
    if (json_decode(call->args, fields, out, &call->out->arena, err) == 0)
        return 0;
    err->code = EINVAL;
    return -EINVAL;
}

int json_timeout(const struct json *value, const struct json_field *field, void *slot,
                 struct json_decoding *decoding) {
    (void)field;
    double milliseconds = value->type == JSON_NUMBER ? strtod(value->text, NULL) * 1000 : 0;
    if (milliseconds <= 0)
        return error_set(decoding->err, EINVAL, "expected a number of seconds above 0");
    *(uint64_t *)slot = (uint64_t)MAX(1, MIN(milliseconds, (double)TIMEOUT_MS_MAX));
    return 0;
}

int json_bytes(const struct json *value, const struct json_field *field, void *slot,
               struct json_decoding *decoding) {
    (void)field;
    if (value->type != JSON_STRING)
        return error_set(decoding->err, EINVAL, "expected a string");
    *(const struct json **)slot = value;
    return 0;
}
