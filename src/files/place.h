/* place.h: resolves a path to an open folder and one name in it. Act on those two, and follow no
 * link: the path is then resolved only once. A relative path starts at the working folder. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <sys/stat.h>

struct place {
    const char *path;        /* as it was given, for messages; borrowed */
    int dir;                 /* O_PATH; the deepest folder on the way that exists */
    char *missing;           /* "a/b/": the folders from there to the name; NULL if none */
    char *made;              /* "/a/b": those that place_make_parents() has made */
    char name[NAME_MAX + 1]; /* "." for a path such as "/" or "a/..", and for `beneath` itself */
    bool wants_folder;       /* the path ends in a slash */
    bool exists;
    struct stat status; /* if it exists */
};
#define PLACE_INIT                                                                                 \
    { .dir = -1 }

enum place_link { PLACE_FOLLOW, PLACE_NOFOLLOW }; /* for a link as the last name */

/* Changes nothing. A missing name or missing parents are no error. Unless `beneath` is NULL, a path
 * that ends outside that folder, by whatever ".." or link, is EXDEV. `out` may be closed either
 * way. */
int place_find(const char *beneath, const char *path, enum place_link link, struct place *out,
               struct error *err);
/* The same, but what is missing is ENOENT. */
int place_find_existing(const char *beneath, const char *path, enum place_link link,
                        struct place *out, struct error *err);
void place_close(struct place *place);
#define AUTO_PLACE __attribute__((cleanup(place_close)))

/* Makes the missing folders, or none, so that `dir` holds the name. */
int place_make_parents(struct place *place, struct error *err);
/* Removes those again, as far as they are empty. The place can then only be closed. */
void place_unmake_parents(struct place *place);

/* Fails, naming what is there, unless it is a regular file. */
int place_check_regular(const struct place *place, struct error *err);
/* Opens a regular file, non-blocking, with open()'s flags. Nothing else is opened. */
int place_open_regular(const struct place *place, int flags, struct error *err);
