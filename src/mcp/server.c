#include "mcp/server.h"

#include "base/scope.h"
#include "base/text.h"
#include "config.h"
#include "session/surrogates.h"

#include <stdlib.h>

#define META_PREFIX "io.modelcontextprotocol/"
enum { MCP_UNSUPPORTED_VERSION = -32022 };

/* Newest first. Only the first has no handshake. */
static const char *revisions[] = {
    "2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", NULL,
};
static const struct strings revision_list = { revisions, COUNT_OF(revisions) - 1 };
enum { STATELESS_REVISION = 0, NEWEST_HANDSHAKE = 1 };

/* One line from the client: a message or a batch. It lives until all its requests are answered. */
struct exchange {
    struct arena arena;
    struct buffer answers;
    size_t holders, size;
    bool is_batch;
    const char *flaw; /* why its text is not what the client meant, or NULL */
};

struct mcp_request {
    TAILQ_ENTRY(mcp_request) link;
    struct exchange *exchange;
    struct rpc_message message;
    const struct method *method;
    bool stateless, cancelled;
};

struct method {
    const char *name;
    /* Either answers the request or makes it the running one. */
    void (*serve)(struct mcp_server *server, struct mcp_request *request);
    enum { AT_ONCE, WHEN_READY, IN_TURN } when;
};

static void release(struct mcp_server *server, struct exchange *exchange) {
    if (--exchange->holders > 0)
        return;
    if (exchange->answers.size > 0) {
        if (exchange->is_batch)
            buffer_append_text(&exchange->answers, "]");
        utf8_append_repaired(&server->to_client, exchange->answers.data, exchange->answers.size);
        buffer_append_text(&server->to_client, "\n");
    }
    server->waiting_bytes -= exchange->size;
    buffer_free(&exchange->answers);
    arena_free(&exchange->arena);
    free(exchange);
}

static struct buffer *next_answer(struct exchange *exchange) {
    if (exchange->is_batch)
        buffer_append_text(&exchange->answers, exchange->answers.size ? "," : "[");
    return &exchange->answers;
}

PRINTF_LIKE(4, 5)
static void refuse(struct exchange *exchange, const struct json *id, int code, const char *format,
                   ...) {
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvformat(format, args);
    va_end(args);
    struct json_writer writer = rpc_begin_error(next_answer(exchange), id, code, message);
    rpc_end(&writer);
}

static void refuse_params(struct mcp_request *request, const char *why) {
    refuse(request->exchange, request->message.id, RPC_INVALID_PARAMS, "%s", why);
}

static void put_identity(struct json_writer *writer, const char *key) {
    json_begin_object(writer, key);
    json_put_string(writer, "name", "sandbar");
    json_put_string(writer, "version", PACKAGE_VERSION);
    json_end_object(writer);
}

static struct json_writer begin_result(struct mcp_request *request) {
    struct json_writer writer =
        rpc_begin_result(next_answer(request->exchange), request->message.id);
    if (request->stateless) {
        json_put_string(&writer, "resultType", "complete");
        json_begin_object(&writer, "_meta");
        put_identity(&writer, META_PREFIX "serverInfo");
        json_end_object(&writer);
    }
    return writer;
}

/* What is offered depends on the flags and the plugins, which may differ at the next start. */
static void put_cache_hints(struct json_writer *writer) {
    json_put_i64(writer, "ttlMs", 0);
    json_put_string(writer, "cacheScope", "private");
}

static void put_offer(struct json_writer *writer, const struct mcp_server *server) {
    json_begin_object(writer, "capabilities");
    json_begin_object(writer, "tools");
    json_end_object(writer);
    json_end_object(writer);
    json_put_string(writer, "instructions", server->instructions);
}

static bool is_text(const struct json *value, const char *text) {
    return value && value->type == JSON_STRING && value->size == strlen(text) &&
           strcmp(value->text, text) == 0;
}

static int find_revision(const struct json *name) {
    for (int i = 0; revisions[i]; i++)
        if (is_text(name, revisions[i]))
            return i;
    return -1;
}

static void serve_initialize(struct mcp_server *server, struct mcp_request *request) {
    const struct json *asked = json_get(request->message.params, "protocolVersion");
    if (!asked || asked->type != JSON_STRING) {
        refuse_params(request, "protocolVersion: expected a string");
        return;
    }
    int revision = find_revision(asked);
    struct json_writer writer = begin_result(request);
    json_put_string(&writer, "protocolVersion", revisions[MAX(revision, NEWEST_HANDSHAKE)]);
    put_identity(&writer, "serverInfo");
    put_offer(&writer, server);
    rpc_end(&writer);
}

static void serve_discover(struct mcp_server *server, struct mcp_request *request) {
    if (!json_get(json_get(request->message.params, "_meta"), META_PREFIX "protocolVersion")) {
        refuse_params(request, "_meta: " META_PREFIX "protocolVersion: missing");
        return;
    }
    request->stateless = true;
    struct json_writer writer = begin_result(request);
    json_put_strings(&writer, "supportedVersions", revision_list);
    put_offer(&writer, server);
    put_cache_hints(&writer);
    rpc_end(&writer);
}

static void serve_ping(struct mcp_server *server, struct mcp_request *request) {
    (void)server;
    struct json_writer writer = begin_result(request);
    rpc_end(&writer);
}

static void serve_list(struct mcp_server *server, struct mcp_request *request) {
    const struct json *cursor = json_get(request->message.params, "cursor");
    if (cursor && !is_text(cursor, "")) {
        refuse_params(request, "cursor: the list has only one page");
        return;
    }
    struct json_writer writer = begin_result(request);
    json_put_tree(&writer, "tools", server->tools);
    if (request->stateless)
        put_cache_hints(&writer);
    rpc_end(&writer);
}

static bool has_tool(const struct mcp_server *server, const char *name) {
    JSON_FOR_EACH(tool, server->tools)
        if (is_text(json_get(tool, "name"), name))
            return true;
    return false;
}

static void serve_call(struct mcp_server *server, struct mcp_request *request) {
    const struct json *name = json_get(request->message.params, "name");
    const struct json *arguments = json_get(request->message.params, "arguments");
    if (!name || name->type != JSON_STRING || strlen(name->text) != name->size) {
        refuse_params(request, "name: expected a string with no NUL");
    } else if (arguments && arguments->type != JSON_OBJECT) {
        refuse_params(request, "arguments: expected an object");
    } else if (!has_tool(server, name->text)) {
        refuse(request->exchange, request->message.id, RPC_INVALID_PARAMS,
               "unknown tool '%.128s'; the tools depend on the server's capabilities and on its "
               "plugins (--with)",
               name->text);
    } else {
        struct json_writer writer = json_writer_open(&server->to_worker, JSON_COMPACT);
        json_begin_object(&writer, NULL);
        json_put_tree(&writer, "action", name);
        if (arguments)
            json_put_tree(&writer, "args", arguments);
        json_end_object(&writer);
        json_writer_close(&writer);
        buffer_append_text(&server->to_worker, "\n");
        server->running = request;
        server->calls_started++;
        request->exchange->holders++;
    }
}

static const struct method methods[] = {
    { "initialize", serve_initialize, AT_ONCE },
    { "server/discover", serve_discover, AT_ONCE },
    { "ping", serve_ping, AT_ONCE },
    { "tools/list", serve_list, WHEN_READY },
    { "tools/call", serve_call, IN_TURN },
};

static void serve(struct mcp_server *server, struct mcp_request *request) {
    if (server->failure)
        refuse(request->exchange, request->message.id, RPC_INTERNAL_ERROR, "%s", server->failure);
    else
        request->method->serve(server, request);
}

static void dequeue(struct mcp_server *server, struct mcp_request *request) {
    TAILQ_REMOVE(&server->waiting, request, link);
    server->waiting_count--;
}

static void serve_queued(struct mcp_server *server, struct mcp_request *request) {
    dequeue(server, request);
    serve(server, request);
    release(server, request->exchange);
}

static void start_next_call(struct mcp_server *server) {
    while (server->tools && !server->running && server->waiting_count > 0 &&
           server->to_client.size < MCP_UNSENT_MAX)
        serve_queued(server, TAILQ_FIRST(&server->waiting));
}

static void cancel_running(struct mcp_server *server) {
    if (!server->running->cancelled)
        buffer_append_text(&server->to_worker, "\n");
    server->running->cancelled = true;
}

static void cancel(struct mcp_server *server, const struct json *id) {
    if (server->running && !server->running->cancelled &&
        rpc_ids_equal(server->running->message.id, id)) {
        cancel_running(server);
        return;
    }
    struct mcp_request *request;
    TAILQ_FOREACH(request, &server->waiting, link) {
        if (rpc_ids_equal(request->message.id, id)) {
            dequeue(server, request);
            release(server, request->exchange);
            return;
        }
    }
}

/* A request that names no revision belongs to a handshake's. Returns false if it was refused. */
static bool accept_revision(struct mcp_request *request) {
    const struct json *meta = json_get(request->message.params, "_meta");
    const struct json *asked = json_get(meta, META_PREFIX "protocolVersion");
    if (!asked)
        return true;
    if (asked->type != JSON_STRING) {
        refuse_params(request, "_meta: " META_PREFIX "protocolVersion: expected a string");
        return false;
    }
    int revision = find_revision(asked);
    if (revision < 0) {
        struct json_writer writer =
            rpc_begin_error(next_answer(request->exchange), request->message.id,
                            MCP_UNSUPPORTED_VERSION, "Unsupported protocol version");
        json_begin_object(&writer, "data");
        json_put_strings(&writer, "supported", revision_list);
        json_put_tree(&writer, "requested", asked);
        json_end_object(&writer);
        rpc_end(&writer);
        return false;
    }
    request->stateless = revision == STATELESS_REVISION;
    const struct json *capabilities = json_get(meta, META_PREFIX "clientCapabilities");
    if (request->stateless && (!capabilities || capabilities->type != JSON_OBJECT)) {
        refuse_params(request, "_meta: " META_PREFIX "clientCapabilities: expected an object");
        return false;
    }
    return true;
}

static void take_request(struct mcp_server *server, struct mcp_request *request) {
    const struct rpc_message *message = &request->message;
    if (!accept_revision(request))
        return;
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(methods[i].name, message->method) == 0)
            request->method = &methods[i];
    if (!request->method) {
        refuse(request->exchange, message->id, RPC_METHOD_NOT_FOUND, "unknown method '%.128s'",
               message->method);
    } else if (request->exchange->flaw && request->method->when == IN_TURN) {
        refuse(request->exchange, message->id, RPC_INVALID_PARAMS, "%s", request->exchange->flaw);
    } else if (message->params && message->params->type != JSON_OBJECT) {
        refuse_params(request, "params: expected an object");
    } else if (server->failure || request->method->when == AT_ONCE ||
               (request->method->when == WHEN_READY && server->tools)) {
        serve(server, request);
    } else {
        request->exchange->holders++;
        TAILQ_INSERT_TAIL(&server->waiting, request, link);
        server->waiting_count++;
    }
}

static void take_message(struct mcp_server *server, struct exchange *exchange,
                         const struct json *value) {
    struct rpc_message message;
    const char *fault = rpc_message_read(value, &message);
    if (fault) {
        refuse(exchange, message.id, RPC_INVALID_REQUEST, "%s", fault);
    } else if (message.id) {
        struct mcp_request *request = arena_alloc(&exchange->arena, 1, sizeof *request);
        *request = (struct mcp_request){ .exchange = exchange, .message = message };
        take_request(server, request);
    } else if (text_equal(message.method, "notifications/cancelled")) {
        const struct json *id = json_get(message.params, "requestId");
        if (id)
            cancel(server, id);
    }
}

static bool is_blank(const char *line, size_t size) {
    size_t at = size >= 3 && memcmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (at < size && (line[at] == ' ' || line[at] == '\t' || line[at] == '\r'))
        at++;
    return at == size;
}

static void take_line(struct mcp_server *server, struct exchange *exchange, const char *line,
                      size_t size) {
    const struct json *value;
    struct error err;
    if (surrogates_check(line, size, &err) < 0)
        exchange->flaw = arena_strdup(&exchange->arena, err.text);
    if (!utf8_is_valid(line, size)) {
        refuse(exchange, NULL, RPC_PARSE_ERROR, "the line is not UTF-8");
    } else if (json_parse(line, size, &exchange->arena, &value, &err) < 0) {
        refuse(exchange, NULL, RPC_PARSE_ERROR, "%s", err.text);
    } else if (value->type != JSON_ARRAY) {
        take_message(server, exchange, value);
    } else if (value->size == 0 || value->size > RPC_BATCH_MAX) {
        refuse(exchange, NULL, RPC_INVALID_REQUEST, "a batch has 1 to %d messages", RPC_BATCH_MAX);
    } else {
        exchange->is_batch = true;
        JSON_FOR_EACH(item, value)
            take_message(server, exchange, item);
    }
}

bool mcp_server_has_room(const struct mcp_server *server) {
    return server->waiting_count < MCP_WAITING_MAX &&
           server->waiting_bytes < MCP_WAITING_BYTES_MAX && server->to_client.size < MCP_UNSENT_MAX;
}

void mcp_server_hear_client(struct mcp_server *server) {
    for (start_next_call(server); mcp_server_has_room(server); start_next_call(server)) {
        const char *line;
        size_t size;
        enum rpc_line found = rpc_next_line(&server->from_client, RPC_LINE_MAX, &line, &size);
        if (found == RPC_NO_LINE)
            return;
        struct exchange *exchange = xcalloc(1, sizeof *exchange);
        *exchange = (struct exchange){ .holders = 1, .size = size };
        server->waiting_bytes += size;
        if (found == RPC_LONG_LINE)
            refuse(exchange, NULL, RPC_INVALID_REQUEST, "the line is over the limit of %d MiB",
                   RPC_LINE_MAX >> 20);
        else if (!is_blank(line, size))
            take_line(server, exchange, line, size);
        release(server, exchange);
    }
}

static void take_catalog(struct mcp_server *server, const char *line, size_t size) {
    const struct json *catalog;
    struct error err;
    if (json_parse(line, size, &server->arena, &catalog, &err) < 0) {
        error_wrap(&err, "the list of tools");
        mcp_server_fail(server, err.text);
        return;
    }
    server->instructions = json_get_string(catalog, "instructions");
    server->tools = json_get(catalog, "tools");
    for (struct mcp_request *request = TAILQ_FIRST(&server->waiting), *next; request;
         request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->method->when == WHEN_READY)
            serve_queued(server, request);
    }
}

static void take_result(struct mcp_server *server, const char *line, size_t size) {
    struct mcp_request *request = server->running;
    AUTO_ARENA struct arena arena = { 0 };
    const struct json *result;
    struct error err;
    server->running = NULL;
    if (request->cancelled) {
        /* The client expects no answer. */
    } else if (json_parse(line, size, &arena, &result, &err) < 0) {
        refuse(request->exchange, request->message.id, RPC_INTERNAL_ERROR, "the tool's result: %s",
               err.text);
    } else {
        struct json_writer writer = begin_result(request);
        JSON_FOR_EACH(member, result)
            json_put_tree(&writer, member->key, member);
        rpc_end(&writer);
    }
    release(server, request->exchange);
}

void mcp_server_hear_worker(struct mcp_server *server) {
    const char *line;
    size_t size;
    while (rpc_next_line(&server->from_worker, SIZE_MAX, &line, &size) == RPC_LINE) {
        if (size > 0 && line[0] == '!')
            mcp_server_fail(server, arena_copy(&server->arena, line + 1, size - 1));
        else if (!server->tools)
            take_catalog(server, line, size);
        else if (server->running)
            take_result(server, line, size);
    }
}

void mcp_server_fail(struct mcp_server *server, const char *reason) {
    if (server->failure)
        return;
    server->failure = arena_strdup(&server->arena, reason);
    if (server->running) {
        if (!server->running->cancelled)
            serve(server, server->running);
        cancel_running(server);
        release(server, server->running->exchange);
        server->running = NULL;
    }
    while (server->waiting_count > 0)
        serve_queued(server, TAILQ_FIRST(&server->waiting));
}

bool mcp_server_is_idle(const struct mcp_server *server) {
    return !server->running && server->waiting_count == 0 && server->from_client.bytes.size == 0;
}

void mcp_server_init(struct mcp_server *server, const char *instructions) {
    *server = (struct mcp_server){ .instructions = instructions };
    TAILQ_INIT(&server->waiting);
}

void mcp_server_free(struct mcp_server *server) {
    mcp_server_fail(server, "the server has ended");
    buffer_free(&server->from_client.bytes);
    buffer_free(&server->from_worker.bytes);
    buffer_free(&server->to_client);
    buffer_free(&server->to_worker);
    arena_free(&server->arena);
}
