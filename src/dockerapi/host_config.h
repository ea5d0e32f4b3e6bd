/* host_config.h: from Docker's HostConfig to a sandbox's config. */
#pragma once

#include "dockerapi/call.h"

/* `config` holds the host's defaults. Each member is honoured or refused by name. `exposed` is the
 * request's ExposedPorts. Either object may be NULL. */
int host_config_apply(struct api_call *call, const struct json *object, const struct json *exposed,
                      struct sandbox_config *config, struct error *err);
