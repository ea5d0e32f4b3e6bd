/* places.h: where the prefix and the plugins' folders are. In a sandbox that is fixed. On a host,
 * the prefix is the supervisor's own folder, and the others are private and temporary. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct places {
    const char *prefix, *bin, *bash, *run, *data;
    const char *temporary; /* NULL in a sandbox */
    const char *added;     /* the plugins' folders that precede `bin` on PATH, each with a colon */
};
extern struct places places;

/* Makes the temporary folder, as `name` in /tmp, or with a random name if that is NULL. */
int places_move(const char *name, struct error *err);
void places_remove(void);

/* The text with the real prefix in place of each /opt/sandbar. */
const char *places_translate(const char *text, struct arena *arena);
/* The words to put before a script, if its #! line names a program in a prefix that has moved. */
struct strings places_interpreter(const char *script, struct arena *arena);
