/* content.h: an observation as the result of a tool call. */
#pragma once

#include "session/observation.h"
#include "json/write.h"

/* The members "content", "structuredContent" and "isError". */
void mcp_content_write(struct json_writer *writer, const struct observation *observation);
