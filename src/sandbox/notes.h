/* notes.h: a sandbox's entries in the home's record of activity (image/activity.h). */
#pragma once

#include "sandbox/store.h"

/* `action` is Docker's word, such as "start". */
void sandbox_note(const struct sandbox *sandbox, const char *action);
void sandbox_note_signal(const struct sandbox *sandbox, int signal);
/* Tells how it ended, from `sandbox->state`. */
void sandbox_note_end(const struct sandbox *sandbox);
