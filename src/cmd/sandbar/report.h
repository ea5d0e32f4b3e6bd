/* report.h: what `sandbar` tells its caller, besides listings. */
#pragma once

#include "base/error.h"
#include "protocol/job.h"

/* One line on standard error. The text may be hostile: it is shown escaped. */
void report_problem(const char *text);
/* One line on standard output. */
int report_line(const char *text, struct error *err);

#define OUT_OF_MEMORY_TEXT "the command was killed: the sandbox ran out of memory"
/* Says why a command ended, if its status alone does not. */
void report_end(const struct job_result *result);
