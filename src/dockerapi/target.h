/* target.h: the container that a request's path names. */
#pragma once

#include "dockerapi/call.h"

int api_open_target(struct api_call *call, struct sandbox *sandbox, struct error *err);
