/* error.h: errors as values. A function that fails returns a negative errno and fills `err`.
 * Callers add what only they know, and main prints once. */
#pragma once

#include "base/macros.h"

/* No heap, so a child can send one in a single write. */
struct error {
    int code;
    char text[1020];
};

/* All return -err->code. The format may use %m, which gives the text for `code` with a small
 * first letter: engines match on "no such file or directory". Over-long text loses its middle. */
int error_set(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Takes the code from errno and appends ": " and its text. */
int error_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "context: " in front of the text already there. */
int error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
