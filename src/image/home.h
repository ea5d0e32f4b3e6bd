/* home.h: the folder that holds images/ and sandboxes/. It is SANDBAR_HOME,
 * else /var/lib/sandbar for root, else sandbar under XDG_DATA_HOME or
 * ~/.local/share. */
#pragma once

#include "base/error.h"

/* Both folders are closed to other users, since they hold setuid files and
 * devices. */
#define HOME_IMAGES "images"
#define HOME_SANDBOXES "sandboxes"
enum { HOME_MODE = 0700 };

struct home {
    int fd;     /* open for reading */
    char *path; /* absolute; may hold any character */
};

/* Makes the folder if it is missing. Another user's folder is refused. */
int home_open(struct home *home, struct error *err);
/* Safe on a zeroed home, and after a failed home_open(). */
void home_close(struct home *home);
#define AUTO_HOME __attribute__((cleanup(home_close)))
