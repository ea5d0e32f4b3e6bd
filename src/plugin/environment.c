#include "plugin/environment.h"

#include "base/text.h"
#include "linux/environment.h"
#include "linux/program.h"
#include "protocol/prefix.h"

struct strings plugin_variables(const struct plugin_set *set, struct arena *arena) {
    struct strings variables = { 0 };
    FOR_EACH(build, *set)
        FOR_EACH(variable, build->manifest.variables)
            if (!environment_get(variables, variable->key))
                *LIST_ADD(arena, variables) =
                    arena_format(arena, "%s=%s", variable->key, variable->value);
    return variables;
}

struct strings plugin_environment(struct strings environment, struct strings variables,
                                  struct arena *arena) {
    struct strings all = { 0 };
    FOR_EACH(variable, variables)
        *LIST_ADD(arena, all) = *variable;
    FOR_EACH(variable, environment)
        *LIST_ADD(arena, all) = *variable;
    const char *path = environment_get(environment, "PATH") ?: DEFAULT_PATH;
    const char *colon = strrchr(path, ':');
    if (!text_equal(colon ? colon + 1 : path, SANDBAR_PREFIX_BIN))
        *LIST_ADD(arena, all) =
            arena_format(arena, "PATH=%s%s" SANDBAR_PREFIX_BIN, path, *path ? ":" : "");
    return environment_unique(all, arena);
}
