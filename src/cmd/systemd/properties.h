/* properties.h: unit properties, from the JSON of cgroup/properties.h to D-Bus. */
#pragma once

#include "cmd/systemd/manager.h"
#include "json/json.h"

/* Appends the list as one argument of type a(sv). */
int properties_append(sd_bus_message *call, const struct json *list, bool with_optional,
                      struct error *err);
