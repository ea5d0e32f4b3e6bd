/* container.h: the OCI lifecycle. A container is a folder of state under a root folder, and any
 * process may open it by its id. The runtime and the sandbox monitor both come through here. The
 * caller is single-threaded and ignores or blocks SIGPIPE. */
#pragma once

#include "cgroup/cgroup.h"
#include "seccomp/filter.h"
#include "spec/spec.h"

enum { CONTAINER_ID_MAX = 255 };

enum container_status {
    CONTAINER_CREATING,
    CONTAINER_CREATED,
    CONTAINER_RUNNING,
    CONTAINER_PAUSED,
    CONTAINER_STOPPED,
};

struct container;

/* How a new process, the first or an exec, is tied to the caller. */
struct process_options {
    const char *pid_file, *console_socket, *pidfd_socket;
    int preserve_fds; /* this many descriptors from 3 up reach the process */
    bool detach;      /* the caller will not wait for it */
};

/* The new process, which is the caller's child. The caller closes the descriptors. */
struct child {
    pid_t pid;
    int pidfd;
    int terminal; /* the master, if there is a terminal and no console socket; else -1 */
};

/* What the sandbox monitor does differently from an engine. */
struct embedding {
    /* Runs in the new mount namespace, and mounts the root at spec->root.path. */
    int (*mount_root)(void *context, struct error *err);
    void *context;
    int program;    /* executed in place of args[0]: see program_open_sealed() */
    const int *fds; /* become the process's descriptors from 0 up, and it has no others */
    size_t fd_count;
    /* The process is killed when the caller dies. */
};

struct create_options {
    const char *root, *id;
    const char *bundle; /* absolute */
    struct oci_spec *spec;
    const char *config; /* the spec's text, kept for exec and later hooks; NULL if there is none */
    size_t config_size;
    struct process_options process;
    enum cgroup_manager cgroup_manager;
    bool rootless, no_pivot, no_new_keyring;
    bool start; /* run the process at once, as container_start() would */
    const struct embedding *embedding;
};

/* On failure nothing is left. `options->spec` outlives `*out`. */
int container_create(const struct create_options *options, struct container **out,
                     struct child *init, struct error *err);
/* ENOENT if there is no such container. */
int container_open(const char *root, const char *id, struct container **out, struct error *err);
/* Frees the handle, which may be NULL. The container stays. */
void container_close(struct container *container);

enum container_status container_status(struct container *container);
struct cgroup *container_cgroup(struct container *container);

int container_start(struct container *container, struct error *err);
/* ESRCH if it is not running. With `all`, signals every process in the cgroup, even then. */
int container_kill(struct container *container, int signal, bool all, struct error *err);
int container_pause(struct container *container, struct error *err);
int container_resume(struct container *container, struct error *err);

/* Removes the processes, the cgroup and the state. Without `force`, one that is running or
 * paused is refused. */
int container_destroy(struct container *container, bool force, struct error *err);
/* The same by id. With `force` it also clears what a killed create left, and an unknown id is
 * no error. */
int container_delete(const char *root, const char *id, bool force, struct error *err);
