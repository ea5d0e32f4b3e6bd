#include "base/install.h"
#include "base/scope.h"
#include "base/text.h"
#include "cmd/options.h"
#include "cmd/sandbar/verbs.h"
#include "cmd/table.h"
#include "image/helper.h"
#include "image/home.h"
#include "plugin/catalog.h"
#include "plugin/tool.h"

static int parse(struct usage usage, int argc, char **argv, struct arena *arena,
                 struct strings *requests, const char **store, struct error *err) {
    usage.min_operands = 1;
    usage.max_operands = SIZE_MAX;
    usage.flags_after_operands = true;
    AUTO_HOME struct home home = { 0 };
    if (options_parse(&usage, argc, argv, arena, requests, err) < 0 || home_open(&home, err) < 0)
        return -err->code;
    AUTO_FREE char *path = plugin_store_path(home.path);
    *store = arena_strdup(arena, path);
    return 0;
}

/* Whether `requests[index]` names the same plugin as one before it. */
static bool repeats(const char *const *requests, size_t index) {
    size_t size = strcspn(requests[index], "@");
    for (size_t i = 0; i < index; i++)
        if (strcspn(requests[i], "@") == size && strncmp(requests[i], requests[index], size) == 0)
            return true;
    return false;
}

static int cmd_plugin_install(int argc, char **argv, struct error *err) {
    AUTO_ARENA struct arena arena = { 0 };
    bool force = false;
    const struct option_row options[] = {
        { "force", 'f', OPTION_FLAG, &force, NULL, "build it again, with today's packages" },
        { 0 },
    };
    const struct usage usage = {
        .synopsis =
            "sandbar plugin install [OPTIONS] NAME[@VERSION]|PATH|conda:PACKAGE[@VERSION]...",
        .description =
            "Builds plugins, and those that they need, on this host. Packages come from\n"
            "conda-forge, through micromamba, mamba or conda, or from apt.\n\n"
            "Example:\n"
            "  sandbar plugin install python@3.11 node conda:ripgrep ./my-plugin",
        .options = options,
    };
    struct strings requests = { 0 };
    const char *store = NULL;
    if (parse(usage, argc, argv, &arena, &requests, &store, err) < 0)
        return -err->code;
    AUTO_FREE char *helper = install_find_libexec(PLUGIN_HELPER, err);
    if (!helper)
        return -err->code;
    /* They are built together, as --with would, so that each is built for the others' versions.
     * A second version of one plugin starts another group. */
    for (size_t next = 0; next < requests.count;) {
        struct strings command = TOOL_ARGV(&arena, helper, force ? "rebuild" : "install", store);
        size_t first = next;
        do
            *LIST_ADD(&arena, command) = requests.items[next++];
        while (next < requests.count && !repeats(requests.items + first, next - first));
        if (tool_run_helper(command.items, err) < 0)
            return -err->code;
    }
    return 0;
}

static int cmd_plugin_remove(int argc, char **argv, struct error *err) {
    AUTO_ARENA struct arena arena = { 0 };
    bool force = false;
    const struct option_row options[] = {
        { "force", 'f', OPTION_FLAG, &force, NULL,
          "remove it even if another needs it; ignore a missing one" },
        { 0 },
    };
    const struct usage usage = {
        .synopsis = "sandbar plugin remove [OPTIONS] NAME[@VERSION]...",
        .description = "Removes installed plugins: every version, unless one is given. The files\n"
                       "stay for as long as a sandbox has them.\n\n"
                       "Example:\n"
                       "  sandbar plugin remove python@3.11",
        .options = options,
    };
    struct strings requests = { 0 };
    const char *store = NULL;
    if (parse(usage, argc, argv, &arena, &requests, &store, err) < 0)
        return -err->code;
    return plugin_catalog_remove(store, requests, force, err);
}

static int cmd_plugin_prune(int argc, char **argv, struct error *err) {
    const struct usage usage = {
        .synopsis = "sandbar plugin prune",
        .description = "Removes the builds that later ones have replaced, as after a change of a\n"
                       "recipe. The files stay for as long as a sandbox has them.\n\n"
                       "Example:\n"
                       "  sandbar plugin prune",
        .options = (const struct option_row[]){ { 0 } },
    };
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_HOME struct home home = { 0 };
    AUTO_BUFFER struct buffer removed = { 0 };
    struct strings operands = { 0 };
    if (options_parse(&usage, argc, argv, &arena, &operands, err) < 0 || home_open(&home, err) < 0)
        return -err->code;
    AUTO_FREE char *store = plugin_store_path(home.path);
    return plugin_catalog_prune(store, &removed, err) ?: output_print(&removed, err);
}

static int cmd_plugin_layer(int argc, char **argv, struct error *err) {
    argv[0] = "plugin-layer";
    return image_helper_exec(argc, argv, err);
}

static const struct {
    const char *name, *alias, *summary;
    int (*run)(int argc, char **argv, struct error *err);
} verbs[] = {
    { "install", NULL, "build plugins on this host", cmd_plugin_install },
    { "layer", NULL, "add plugins to an image, for hosts without sandbar", cmd_plugin_layer },
    { "list", "ls", "list the available and the installed plugins", cmd_plugin_list },
    { "prune", NULL, "remove builds that later ones have replaced", cmd_plugin_prune },
    { "remove", "rm", "remove installed plugins", cmd_plugin_remove },
};

int cmd_plugin(int argc, char **argv, struct error *err) {
    const char *verb = argc > 1 ? argv[1] : "--help";
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (text_equal(verb, verbs[i].name) || text_equal(verb, verbs[i].alias))
            return verbs[i].run(argc - 1, argv + 1, err);
    if (!text_equal(verb, "--help") && !text_equal(verb, "-h"))
        return error_set(err, EINVAL, "unknown command '%s'; see 'sandbar plugin --help'", verb);
    AUTO_BUFFER struct buffer help = { 0 };
    buffer_append_text(&help, "Usage: sandbar plugin COMMAND [OPTIONS] ...\n\n"
                              "Manages plugins: tools and services that work in any image.\n\n"
                              "Commands:\n");
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        buffer_format(&help, "  %-9s %s\n", verbs[i].name, verbs[i].summary);
    buffer_append_text(&help, "\nExample:\n  sandbar plugin install jupyter\n");
    return output_print(&help, err);
}
