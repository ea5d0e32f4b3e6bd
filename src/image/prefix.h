/* prefix.h: the folder that each sandbox gets, read-only, at /opt/sandbar. It
 * is installed as libexec/sandbar/prefix; install_find_libexec(PREFIX_FOLDER)
 * finds it. */
#pragma once

#define PREFIX_FOLDER "prefix"
#define PREFIX_MOUNT_POINT "/opt/sandbar"
#define PREFIX_BIN PREFIX_MOUNT_POINT "/bin"
#define PREFIX_BASH PREFIX_BIN "/bash"
#define PREFIX_SUPERVISOR PREFIX_MOUNT_POINT "/sandbar-supervisor"
