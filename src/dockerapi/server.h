/* server.h: accepts connections and reads their requests' heads. Each whole head gets a forked
 * worker, which gives the connection back once that is idle. The worker is then a spare for a
 * moment, since docker-py connects anew for each exec. No state is kept here. */
#pragma once

#include "dockerapi/call.h"

enum { SERVER_WAITING_MAX = 512, SERVER_WORKERS_MAX = 1024 };

/* Returns on SIGTERM or SIGINT. Requests that are under way go on. */
int server_run(int listener, const struct home *home, const struct api_options *options,
               struct error *err);
