#include "sandbox/boot.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/install.h"
#include "base/scope.h"
#include "client/launch.h"
#include "linux/process.h"
#include "linux/program.h"
#include "linux/syscalls.h"
#include "linux/unix_socket.h"
#include "plugin/prefix.h"
#include "protocol/prefix.h"
#include "sandbox/allow_list.h"
#include "sandbox/confinement.h"
#include "sandbox/disk.h"
#include "sandbox/etc_files.h"
#include "sandbox/hardened.h"
#include "sandbox/host_ids.h"
#include "sandbox/overlay.h"
#include "sandbox/plugins.h"
#include "sandbox/reword.h"
#include "sandbox/rootless.h"
#include "sandbox/supplement.h"
#include "sandbox/syscall_profile.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

enum { READY_TIMEOUT_MS = 60 * 1000 };

/* Both ends of what the supervisor is given. Its stdio is pipes: even /dev/null is a host file. */
struct links {
    int input[2], output[2], socket[2], listener;
};

static void links_close(struct links *links) {
    for (int end = 0; end < 2; end++) {
        drop_fd(&links->input[end]);
        drop_fd(&links->output[end]);
        drop_fd(&links->socket[end]);
    }
    drop_fd(&links->listener);
}

static int links_open(int dir, const char *socket, struct links *links, struct error *err) {
    if (pipe2(links->input, O_CLOEXEC) < 0 || pipe2(links->output, O_CLOEXEC | O_NONBLOCK) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, links->socket) < 0)
        return error_errno(err, "connect the supervisor");
    links->listener = unix_socket_listen(dir, socket, SOCK_STREAM, err);
    return MIN(links->listener, 0);
}

struct root {
    struct overlay overlay;
    int shared; /* the sandbox's mounts, if somebody else has made them */
    const char *prefix;
    const struct plugin_set *plugins;
};

/* `*tree` is a descriptor for the caller to close once the container is made. */
static int harden(const struct sandbox_config *config, const struct supplement *supplement,
                  struct root *root, int *tree, struct boot *boot, struct error *err) {
    struct hardened_plan plan = { .overlay = &root->overlay,
                                  .supplement = supplement,
                                  .prefix = root->prefix,
                                  .plugins = root->plugins };
    if (host_ids_choose(config->id, &plan.first_id, err) < 0)
        return error_wrap(err, "--hardened");
    hardened_adapt(&plan, config, &boot->arena, &boot->spec);
    if (root->shared >= 0) {
        boot->spec.root.path = HARDENED_STAGE;
    } else {
        root->shared = *tree = hardened_build_tree(&plan, err);
        boot->spec.root.path = HARDENED_ROOT;
    }
    root->overlay.mount_point = HARDENED_STAGE;
    return MIN(root->shared, 0);
}

static int mount_root(void *context, struct error *err) {
    struct root *root = context;
    if (root->shared < 0 && root->plugins->count > 0 &&
        plugin_prefix_mount(root->prefix, root->plugins, root->prefix, err) < 0)
        return -err->code;
    if (root->shared < 0)
        return overlay_mount(&root->overlay, err);
    if (sys_move_mount(root->shared, "", AT_FDCWD, root->overlay.mount_point,
                       MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_errno(err, "attach the sandbox's mounts");
    return 0;
}

static int create_container(const struct sandbox *sandbox, struct strings image_layers,
                            const struct boot_guest *guest, const struct links *links,
                            struct boot *boot, struct error *err) {
    struct arena *arena = &boot->arena;
    AUTO_FREE char *prefix = install_find_libexec(PREFIX_FOLDER, err);
    struct root root = { .shared = guest ? guest->mounts : -1,
                         .prefix = prefix,
                         .plugins = &boot->plugins };
    if (!prefix ||
        (root.shared < 0 && sandbox_plugins_open(&sandbox->config, &boot->plugins, err) < 0) ||
        overlay_prepare(sandbox, image_layers, arena, &root.overlay, err) < 0)
        return -err->code;
    bool hardened = sandbox->config.security.hardened;
    struct confinement_sources sources = { .id = guest ? guest->id : sandbox->config.id,
                                           .root = root.overlay.mount_point,
                                           .root_is_complete = root.shared >= 0,
                                           .prefix = hardened ? HARDENED_PREFIX
                                                              : arena_strdup(arena, prefix) };
    struct supplement supplement = { 0 };
    if (supplement_apply(sandbox, &boot->plugins, arena, &root.overlay.layers, &supplement, err) <
        0)
        return -err->code;
    sources.supplied = supplement.mounts;
    if (etc_files_write(sandbox, guest != NULL, arena, &sources.etc_files, err) < 0 ||
        confinement_build(sandbox, &sources, arena, &boot->spec, err) < 0)
        return -err->code;
    AUTO_FD int disk = -1, tree = -1;
    if (root.overlay.disk_image && root.shared < 0 &&
        (root.overlay.disk = disk = disk_mount(root.overlay.disk_image, err)) < 0)
        return disk;
    if (hardened && harden(&sandbox->config, &supplement, &root, &tree, boot, err) < 0)
        return -err->code;
    if (guest)
        *LIST_ADD(arena, boot->spec.process->args) = "--one-client";
    AUTO_FD int program = program_open_sealed(
        arena_format(arena, "%s%s", prefix, &SUPERVISOR_PATH[strlen(SANDBAR_PREFIX)]), err);
    if (program < 0)
        return program;

    const int fds[] = {
        [STDIN_FILENO] = links->input[0],           [STDOUT_FILENO] = links->output[1],
        [STDERR_FILENO] = links->output[1],         [SUPERVISOR_OWNER_FD] = links->socket[1],
        [SUPERVISOR_LISTENER_FD] = links->listener,
    };
    const struct embedding embedding = {
        .mount_root = mount_root,
        .context = &root,
        .program = program,
        .fds = fds,
        .fd_count = COUNT_OF(fds),
    };
    struct create_options options = {
        .root = sandbox_container_root(sandbox->home, arena),
        .id = guest ? guest->id : sandbox->name,
        .bundle = sandbox_path(sandbox, "", arena),
        .spec = &boot->spec,
        .start = true,
        .embedding = &embedding,
    };
    if (rootless_adapt(&sandbox->config, sources.id, arena, &options, err) < 0)
        return -err->code;
    return container_create(&options, &boot->container, &boot->supervisor, err);
}

/* `err` says only that the supervisor has gone. */
static int explain_early_end(const struct sandbox_state *state, int output, struct error *err) {
    if (state->oom_killed)
        return error_set(err, ENOMEM, "the memory limit is too low for the sandbox to start");
    char last_words[256] = "";
    if (read(output, last_words, sizeof last_words - 1) > 0)
        last_words[strcspn(last_words, "\n")] = '\0';
    return error_set(err, ECHILD, "the supervisor ended with status %d as it started%s%s",
                     state->exit_code, *last_words ? ": " : "", last_words);
}

int boot_start(const struct sandbox *sandbox, struct strings image_layers,
               const struct boot_guest *guest, struct boot *boot, struct error *err) {
    __attribute__((
        cleanup(links_close))) struct links links = { { -1, -1 }, { -1, -1 }, { -1, -1 }, -1 };
    if (links_open(sandbox->dir, guest ? guest->socket : SANDBOX_SUPERVISOR_SOCKET, &links, err) <
            0 ||
        (!guest && nat_begin(&sandbox->config, &boot->nat, err) < 0) ||
        create_container(sandbox, image_layers, guest, &links, boot, err) < 0) {
        nat_end(&boot->nat);
        return reword_error(&sandbox->config, err);
    }
    boot->supervisor_socket = fd_give(&links.socket[0]);
    AUTO_FD int output = fd_give(&links.output[0]);
    links_close(&links);

    const struct job_settings defaults = { .environment = allow_list_environment(&sandbox->config,
                                                                                 &boot->arena),
                                           .user = sandbox->config.user,
                                           .directory = sandbox->config.directory };
    int64_t deadline = clock_now_ms() + READY_TIMEOUT_MS;
    if (supervisor_configure(boot->supervisor_socket, &defaults, deadline, err) >= 0 &&
        nat_connect(sandbox, boot->supervisor.pid, &boot->nat, err) >= 0)
        return 0;
    struct sandbox_state state = { 0 };
    struct error second;
    boot_end(boot, &state, &second);
    if (err->code == ECONNRESET)
        explain_early_end(&state, output, err);
    if (syscall_profile_is_custom(&sandbox->config.security))
        return error_wrap(err, "--security-opt seccomp may deny a call that the supervisor needs");
    return -err->code;
}

void boot_kill(const struct boot *boot) {
    process_signal(boot->supervisor.pidfd, SIGKILL);
    struct cgroup *cgroup = container_cgroup(boot->container);
    struct error left_for_removal;
    if (fd_wait(boot->supervisor.pidfd, POLLIN, 0) <= 0 && cgroup_is_frozen(cgroup))
        cgroup_signal_all(cgroup, SIGKILL, &left_for_removal);
}

int boot_end(struct boot *boot, struct sandbox_state *state, struct error *err) {
    /* The kernel ends every process of a pid namespace before its first can be reaped. */
    boot_kill(boot);
    nat_end(&boot->nat);
    int status = process_reap(boot->supervisor.pid);
    *state = (struct sandbox_state){
        .status = SANDBOX_EXITED,
        .started = state->started,
        .rolled_back = state->rolled_back,
        .finished = clock_wall_ns(),
        .exit_code = status < 0 ? EXIT_SANDBAR_FAILED : process_exit_code(status),
        .oom_killed = cgroup_oom_kills(container_cgroup(boot->container)) > 0,
    };
    int result = container_destroy(boot->container, true, err);
    container_close(memory_give(&boot->container));
    drop_fd(&boot->supervisor.pidfd);
    drop_fd(&boot->supervisor_socket);
    plugin_set_close(&boot->plugins);
    arena_free(&boot->arena);
    return result;
}
