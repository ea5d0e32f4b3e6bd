/* native.h: a sandbox in this host's store. */
#pragma once

#include "backend/backend.h"

extern const struct backend native_backend;
