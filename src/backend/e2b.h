/* e2b.h: a sandbox of the hosted E2B service, through the sandbar-e2b helper. */
#pragma once

#include "backend/backend.h"

extern const struct backend e2b_backend;
