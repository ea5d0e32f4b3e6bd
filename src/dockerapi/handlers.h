/* handlers.h: what routes.c leads to. call.h has their contract. */
#pragma once

#include "dockerapi/call.h"

api_handler api_ping, api_version;
