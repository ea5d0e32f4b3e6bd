/* handlers.h: what the files behind tools.h share. */
#pragma once

#include "session/background.h"
#include "session/tools.h"

struct tools {
    struct tools_options options;
    struct tools_front front;
    struct client_watcher watcher;
    struct arena arena;
    struct tool_list list;
    struct plugin_list plugins;
    struct backgrounds backgrounds;
    bool used_shell;
    bool cancelled;     /* by the front end, during this call */
    struct error ended; /* its code is not 0 once the session cannot go on */
};

/* One action on its way through a handler. */
struct call {
    struct tools *tools;
    const char *action;
    const struct json *args; /* an object */
    struct observation *out;
    struct clip output; /* a failure shows what is left in here */
    int remote_errno;
};

/* A failure becomes an "error". Unless its code is in `refusals` (tools.c), it ends the session. */
typedef int tool_handler(struct call *call, struct error *err);
tool_handler tool_run, tool_kill, tool_read, tool_write, tool_list_dir, tool_apply_patch,
    tool_recall, tool_of_plugin;

/* Fails with EINVAL. */
int call_decode(struct call *call, const struct json_field *fields, void *out, struct error *err);
/* Seconds, as milliseconds in a uint64_t. */
json_decoder json_timeout;
/* const struct json *: a string that may hold NULs. */
json_decoder json_bytes;

/* For long work on this side: handles what is ready, without waiting. */
int tools_keep_up(struct tools *tools, struct error *err);
/* Fills in the "error" for an action that this session has no tool for. */
void explain_absent_action(const char *action, struct observation *out);
