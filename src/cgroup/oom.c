/* Learning that the memory limit has struck. */
#include "cgroup/internal.h"

uint64_t cgroup_oom_kills(const struct cgroup *cgroup) {
    const struct cgroup_folder *folder = cgroup_folder_of(cgroup, "memory");
    const char *file = cgroup->v2 ? "memory.events" : "memory.oom_control";
    AUTO_BUFFER struct buffer text = { 0 };
    struct error ignored;
    if (!folder || !cgroup_is_ours(cgroup) || cgroup_read(folder->path, file, &text, &ignored) < 0)
        return 0;
    return cgroup_keyed_number(buffer_text(&text), "oom_kill");
}
