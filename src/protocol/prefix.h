/* prefix.h: where the supervisor is inside a sandbox, and the descriptors that it starts with. */
#pragma once

#define SANDBAR_PREFIX "/opt/sandbar"
#define SANDBAR_PREFIX_BIN SANDBAR_PREFIX "/bin"
#define SUPERVISOR_PATH SANDBAR_PREFIX "/sandbar-supervisor"

enum { SUPERVISOR_OWNER_FD = 3, SUPERVISOR_LISTENER_FD = 4 };
