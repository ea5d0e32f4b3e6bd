/* extra_hosts.h: --add-host, and Docker's ExtraHosts. They are kept as lines of /etc/hosts. */
#pragma once

#include "sandbox/config.h"
#include "json/write.h"

/* `text` is NAME:ADDRESS or NAME=ADDRESS. Docker's address "host-gateway" is ENOTSUP. */
int extra_hosts_add(struct strings *lines, const char *text, struct arena *arena,
                    struct error *err);
/* The member of Docker's HostConfig, unless there are none. */
void extra_hosts_describe(struct strings lines, struct json_writer *writer);
