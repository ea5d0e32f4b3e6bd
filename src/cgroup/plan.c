/* Choosing where a container's cgroup goes. Nothing here changes the host. */
#include "cgroup/internal.h"
#include "linux/process.h"

#include <inttypes.h>
#include <sys/random.h>

/* The v1 controllers behind a limit, a figure or pause. A path of our own choosing skips the
 * other hierarchies, since no engine will look for it there. */
static const char *const useful_controllers[] = {
    "blkio",   "cpu",    "cpuacct", "cpuset",   "devices", "freezer",
    "hugetlb", "memory", "net_cls", "net_prio", "pids",    "rdma",
};

struct request {
    const char *steps; /* "/a/b" */
    bool absolute;
};

static bool is_useful(const struct cgroup_hierarchy *hierarchy) {
    for (size_t i = 0; i < COUNT_OF(useful_controllers); i++)
        if (cgroup_list_has(hierarchy->controllers, useful_controllers[i]))
            return true;
    return false;
}

/* Before 1.3 the spec gave a pids limit of 0 no meaning, and engines sent it for "none". */
static bool zero_pids_is_limit(const char *version) {
    const char *minor = version ? text_after(version, "1.") : NULL;
    return !minor || strtoul(minor, NULL, 10) >= 3;
}

static int read_request(struct cgroup *cgroup, const char *path, const char *id,
                        struct request *out, struct error *err) {
    uint64_t token;
    if (TEMP_FAILURE_RETRY(getrandom(&token, sizeof token, 0)) < 0)
        return error_errno(err, "getrandom");
    if (text_is_empty(path)) { /* an id is unique only within its state folder */
        out->steps = arena_format(&cgroup->arena, "/sandbar-%.200s-%016" PRIx64, id, token);
        return 0;
    }
    AUTO_BUFFER struct buffer steps = { 0 };
    if (cgroup_path_append(&steps, path, err) < 0)
        return error_wrap(err, "linux.cgroupsPath");
    if (steps.size == 0)
        return error_set(err, EINVAL, "linux.cgroupsPath: \"%s\" names no cgroup of its own", path);
    *out = (struct request){ arena_strdup(&cgroup->arena, buffer_text(&steps)), *path == '/' };
    /* A container that may write to its cgroup could change a user attribute. */
    bool privileged = geteuid() == 0 && process_in_initial_user_namespace();
    cgroup->mark = privileged ? "trusted.sandbar.owner" : "user.sandbar.owner";
    cgroup->owner = arena_format(&cgroup->arena, "%016" PRIx64, token);
    return 0;
}

/* The caller's cgroup below `mount`, or "". A container with no cgroup namespace has only a
 * subtree mounted, so the first steps of its path are not there. */
static const char *own_steps(const char *mount, const char *own) {
    if (text_after(own, "/..") || text_equal(own, "/"))
        return "";
    for (; *own; own += cgroup_next_step(own, 0)) {
        AUTO_FREE char *path = xformat("%s%s", mount, own);
        if (access(path, F_OK) == 0)
            break;
    }
    return own;
}

/* Whether an ordinary user can make `path`, and move there from the cgroup `own`. */
static bool is_delegated(const char *path, const char *own, bool v2) {
    AUTO_FREE char *existing = xstrdup(path);
    while (faccessat(AT_FDCWD, existing, W_OK, AT_EACCESS) < 0) {
        if (errno != ENOENT)
            return false;
        *strrchr(existing, '/') = '\0';
    }
    if (!v2)
        return true;
    size_t shared = 0; /* v2 also asks for the right to the common ancestor */
    for (size_t i = 0; own[i] == path[i] || (!own[i] && path[i] == '/'); i++) {
        if (path[i] == '/' || !path[i])
            shared = i;
        if (!own[i])
            break;
    }
    AUTO_FREE char *procs = xformat("%.*s/cgroup.procs", (int)shared, path);
    return faccessat(AT_FDCWD, procs, W_OK, AT_EACCESS) == 0;
}

static int add_folder(struct cgroup *cgroup, struct cgroup_hierarchy *hierarchy,
                      const struct request *request, struct error *err) {
    struct arena *arena = &cgroup->arena;
    enum cgroup_mount state = cgroup_find_mount(hierarchy, arena);
    if (state == MOUNT_ABSENT || (state == MOUNT_READ_ONLY && cgroup->rootless))
        return 0;
    const char *mount =
        *hierarchy->name ? arena_format(arena, CGROUP_MOUNT "/%s", hierarchy->name) : CGROUP_MOUNT;
    if (state == MOUNT_READ_ONLY)
        return error_set(err, EROFS,
                         "cannot make a cgroup: %s is mounted read-only; mount it writable, or "
                         "do without one (--cgroup-manager disabled)",
                         mount);

    const char *own =
        request->absolute && !cgroup->rootless ? "" : own_steps(mount, hierarchy->own);
    size_t base = request->absolute ? 0 : strlen(own);
    if (cgroup->v2 && base > 0) /* a cgroup with processes can give its children no controllers */
        base = (size_t)(strrchr(own, '/') - own);
    const char *path = arena_format(arena, "%s%.*s%s", mount, (int)base, own, request->steps);
    if (cgroup->rootless &&
        !is_delegated(path, arena_format(arena, "%s%s", mount, own), !hierarchy->controllers))
        return 0;

    struct cgroup_folder *folder = LIST_ADD(arena, cgroup->folders);
    *folder = (struct cgroup_folder){ hierarchy->name, hierarchy->controllers, path, 0 };
    return cgroup->owner ? cgroup_check_vacant(folder, err) : 0;
}

static int plan_cgroupfs(struct cgroup *cgroup, const struct oci_spec *spec, const char *id,
                         struct error *err) {
    struct request request = { 0 };
    struct cgroup_hierarchies hierarchies;
    if (read_request(cgroup, spec->platform.cgroups_path, id, &request, err) < 0 ||
        cgroup_read_membership(0, &cgroup->arena, &hierarchies, err) < 0)
        return -err->code;
    cgroup->v2 = cgroup_host_is_v2();
    for (size_t i = 0; i < hierarchies.count; i++) {
        struct cgroup_hierarchy *hierarchy = &hierarchies.items[i];
        if (cgroup->v2)
            hierarchy->name = "";
        bool wanted = cgroup->v2 ? !hierarchy->controllers : cgroup->owner || is_useful(hierarchy);
        if (wanted && add_folder(cgroup, hierarchy, &request, err) < 0)
            return -err->code;
    }
    if (!cgroup_is_used(cgroup) && !cgroup->rootless)
        return error_set(err, ENOTSUP,
                         "cannot make a cgroup: no hierarchy is mounted in " CGROUP_MOUNT
                         "; mount one, or do without (--cgroup-manager disabled)");
    return 0;
}

int cgroup_plan(const struct oci_spec *spec, const char *id, enum cgroup_manager manager,
                bool rootless, struct cgroup **out, struct error *err) {
    if (manager == CGROUP_MANAGER_SYSTEMD)
        return error_set(err, ENOTSUP,
                         "the systemd cgroup manager is not supported; use cgroupfs (Docker: "
                         "native.cgroupdriver=cgroupfs, Podman: --cgroup-manager=cgroupfs)");
    struct cgroup *cgroup = cgroup_new();
    cgroup->rootless = rootless;
    cgroup->zero_pids_is_limit = zero_pids_is_limit(spec->version);
    if (manager == CGROUP_MANAGER_CGROUPFS && plan_cgroupfs(cgroup, spec, id, err) < 0) {
        cgroup_free(cgroup);
        return -err->code;
    }
    *out = cgroup;
    return 0;
}
