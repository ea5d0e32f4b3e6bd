/* backend.h: where a session runs. A backend makes a place, gets the supervisor there, and gives
 * back one byte stream to it. Nothing above may assume a second connection, a host path or the
 * sandbox store. */
#pragma once

#include "image/home.h"
#include "sandbox/config.h"

#define BACKEND_DEFAULT "native"

/* All is borrowed, and outlives the place. */
struct place_request {
    const struct home *home;
    const struct sandbox_config *config; /* the image, the options, and the plugins to start */
    const char *attach;                  /* a place that exists, and is left running; or NULL */
    const char *workspace;
    bool wants_snapshot;

    /* Either ends the start, with EINTR or ETIME. The descriptor is never read. */
    int stop_fd;
    int64_t deadline;
};

struct place {
    int input, output; /* from and to the supervisor; they may be the same */
    const char *name;
    const char *workspace; /* the request's, unless the backend changes it */
    bool owns_workspace;   /* it is new and no volume, so its owner may be changed */
    bool lacks_plugin;     /* why the start failed, if that is known */
    bool must_live;        /* through the snapshot under way, which is not its last act */
    void *state;           /* the backend's own */
    struct arena arena;    /* the caller frees it, after the stop */
};

struct backend {
    const char *name;
    /* Refuses what it cannot do, with no side effect. `attach` may be NULL. */
    int (*check)(const struct sandbox_config *config, const char *attach, struct error *err);
    /* Returns with the plugins started. A failure leaves nothing. A new place must end by itself
     * when the caller dies. The caller has SIGINT, SIGTERM and SIGHUP blocked, and keeps its user
     * and namespaces, since it goes on to run the user's programs. */
    int (*start)(const struct place_request *request, struct place *place, struct error *err);
    /* Keeps the live place's files as `image`, which a later start takes. */
    int (*snapshot)(struct place *place, const char *image, struct error *err);
    /* Closes the stream and, unless it was attached to, returns once the place is gone. */
    int (*stop)(struct place *place, struct error *err);
    /* May be NULL. Puts the place back on `image`. `replaced` says that it has a new stream, and
     * its processes are gone, which a failure can also cause. */
    int (*rollback)(struct place *place, const char *image, bool *replaced, struct error *err);
};

/* NULL if there is none; the error lists those that there are. */
const struct backend *backend_find(const char *name, struct error *err);
