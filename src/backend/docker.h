/* docker.h: a new or a running container of Docker or Podman. */
#pragma once

#include "backend/backend.h"

extern const struct backend docker_backend, exec_backend, podman_backend;
