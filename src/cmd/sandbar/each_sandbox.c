#include "cmd/sandbar/each_sandbox.h"

#include "cmd/options.h"
#include "cmd/sandbar/report.h"

struct visit {
    const struct home *home;
    sandbox_action *act;
};

static int open_and_act(const char *name, void *context, struct error *err) {
    const struct visit *visit = context;
    AUTO_SANDBOX struct sandbox sandbox = { 0 };
    if (sandbox_open(visit->home, name, &sandbox, err) < 0)
        return -err->code;
    return visit->act(&sandbox, name, err);
}

int each_sandbox(const char *synopsis, const char *description, sandbox_action *act, int argc,
                 char **argv, struct error *err) {
    const struct usage usage = {
        .synopsis = synopsis,
        .description = description,
        .min_operands = 1,
        .max_operands = SIZE_MAX,
        .flags_after_operands = true,
    };
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_HOME struct home home = { 0 };
    struct strings names = { 0 };
    if (options_parse(&usage, argc, argv, &arena, &names, err) < 0 || home_open(&home, err) < 0)
        return -err->code;
    return report_each(names, open_and_act, &(struct visit){ &home, act });
}
