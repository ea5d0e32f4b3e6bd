#include "registry/remote.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/scope.h"
#include "image/manifest.h"
#include "registry/auth.h"
#include "registry/refusal.h"

#include <inttypes.h>
#include <string.h>

#define MANIFEST_TYPES                                                                             \
    MEDIA_OCI_INDEX ", " MEDIA_OCI_MANIFEST ", " MEDIA_DOCKER_INDEX ", " MEDIA_DOCKER_MANIFEST
enum { FIRST_WAIT_MS = 200, CHALLENGES_MAX = 3 };

struct download {
    struct remote *remote;
    CURL *curl;
    const struct remote_get *get;
    struct arena *arena;
    struct http_reply *reply;
    uint64_t delivered;
    struct buffer manifest; /* held back until it is whole: a tag may move between two tries */
};

void remote_open(struct remote *remote, const struct registry_address *address,
                 const struct login *login, const struct http_policy *policy) {
    *remote = (struct remote){ .address = address, .login = login, .policy = *policy };
    AUTO_FREE char *url = xformat("https://%s/", address->host);
    remote->policy.local = http_is_loopback(url);
    pthread_mutex_init(&remote->lock, NULL);
}

static int take(void *context, uint64_t position, const char *bytes, size_t size,
                struct error *err) {
    struct download *download = context;
    const struct remote_get *get = download->get;
    if (position + size > get->size_limit)
        return error_set(err, EFBIG, "it is larger than the %s size of %" PRIu64 " bytes",
                         get->is_manifest ? "allowed" : "stated", get->size_limit);
    if (get->is_manifest) {
        buffer_append(&download->manifest, bytes, size);
        return 0;
    }
    size_t known = (size_t)MIN(download->delivered - position, size);
    download->delivered += size - known;
    return get->deliver(get->context, bytes + known, size - known, err);
}

static bool withholds_login(const struct remote *remote) {
    return remote->plain && !remote->policy.local;
}

/* Another thread may have done it since the refused request was sent. */
static int renew(struct download *download, unsigned renewals_seen, struct error *err) {
    static const struct login nobody;
    struct remote *remote = download->remote;
    const char *answer = NULL;
    int result = 0;
    pthread_mutex_lock(&remote->lock);
    if (remote->renewals == renewals_seen)
        result = auth_answer(download->curl, &remote->policy,
                             withholds_login(remote) ? &nobody : remote->login,
                             remote->address->path, download->reply, download->arena, &answer, err);
    if (answer) {
        free(remote->authorization);
        remote->authorization = xstrdup(answer);
        remote->renewals++;
    }
    pthread_mutex_unlock(&remote->lock);
    return result;
}

static int send_request(struct download *download, unsigned *renewals_seen, struct error *err) {
    struct remote *remote = download->remote;
    const struct remote_get *get = download->get;
    struct http_request request = {
        .url =
            arena_format(download->arena, "%s://%s/v2/%s/%s/%s", remote->plain ? "http" : "https",
                         remote->address->host, remote->address->path,
                         get->is_manifest ? "manifests" : "blobs", get->reference),
        .accept = get->is_manifest ? MANIFEST_TYPES : NULL,
        .offset = download->delivered,
        .sink = take,
        .context = download,
    };
    pthread_mutex_lock(&remote->lock);
    *renewals_seen = remote->renewals;
    if (remote->authorization)
        request.authorization = arena_strdup(download->arena, remote->authorization);
    pthread_mutex_unlock(&remote->lock);
    buffer_consume(&download->manifest, download->manifest.size);
    return http_perform(download->curl, &remote->policy, &request, download->arena, download->reply,
                        err);
}

/* Only the first contact may fall back, and a bad certificate is never a reason. */
static int send_by_any_scheme(struct download *download, unsigned *renewals_seen,
                              struct error *err) {
    struct remote *remote = download->remote;
    int result = send_request(download, renewals_seen, err);
    if (remote->reached)
        return result == -ECONNREFUSED || result == -EPROTONOSUPPORT ? -(err->code = EAGAIN)
                                                                     : result;
    bool lacks_tls = result == -EPROTONOSUPPORT || result == -ECONNREFUSED;
    if (lacks_tls && !download->reply->status &&
        (remote->policy.local || remote->policy.insecure)) {
        struct error over_tls = *err;
        remote->plain = true;
        result = send_request(download, renewals_seen, err);
        /* That is how a TLS server answers plain HTTP. */
        if (result == 0 && download->reply->status == HTTP_BAD_REQUEST &&
            !strstr(download->reply->content_type, "json"))
            result = -(*err = over_tls).code;
        remote->plain = result == 0;
    } else if (result == -EPROTONOSUPPORT) {
        error_set(err, err->code, "%s; a registry with no TLS needs --insecure", err->text);
    }
    remote->reached = result == 0;
    return result;
}

static int try_once(struct download *download, struct error *err) {
    const struct http_reply *reply = download->reply;
    for (int challenges = 0;; challenges++) {
        unsigned renewals_seen;
        if (send_by_any_scheme(download, &renewals_seen, err) < 0)
            return -err->code;
        if (reply->status == HTTP_OK || reply->status == HTTP_PARTIAL)
            break;
        /* A host that was redirected to has no claim on the credentials. */
        if (reply->status != HTTP_UNAUTHORIZED || reply->elsewhere ||
            challenges == CHALLENGES_MAX ||
            (challenges > 0 && !strcasestr(reply->challenge, "bearer")))
            return refusal_explain(reply, err);
        if (renew(download, renewals_seen, err) < 0)
            return -err->code;
    }
    const struct remote_get *get = download->get;
    if (get->is_manifest)
        return get->deliver(get->context, buffer_text(&download->manifest), download->manifest.size,
                            err);
    if (download->delivered < get->size_limit)
        return error_set(err, EAGAIN,
                         "it ends after %" PRIu64 " bytes; its stated size is %" PRIu64,
                         download->delivered, get->size_limit);
    return 0;
}

static int try_until_done(struct download *download, struct error *err) {
    for (int fruitless = 0, total = 1;; total++) {
        uint64_t before = download->delivered;
        int result = try_once(download, err);
        if (result != -EAGAIN)
            return result;
        if (before < download->delivered && download->delivered == download->get->size_limit)
            return 0;
        fruitless = download->delivered > before ? 1 : fruitless + 1;
        if (fruitless == REMOTE_TRIES || total == REMOTE_TRIES_TOTAL)
            return error_set(err, EIO, "%s; gave up after %d tries", err->text, total);
        int64_t asked = download->reply->retry_after_s;
        if (asked > REMOTE_WAIT_MAX_S)
            return error_set(err, EIO, "%s; its Retry-After is %" PRId64 " s, and the limit is %d",
                             err->text, asked, REMOTE_WAIT_MAX_S);
        int64_t wait_ms = asked >= 0 ? asked * 1000 : FIRST_WAIT_MS << (fruitless - 1);
        download->get->retrying(download->get->context, wait_ms, err);
        fd_poll(NULL, 0, clock_now_ms() + wait_ms);
    }
}

static const char *advice(const struct remote *remote) {
    if (withholds_login(remote))
        return "credentials are never sent over plain HTTP";
    if (remote->login->kind == LOGIN_NONE)
        return "the repository may not exist, or may need 'docker login'";
    return "the stored credentials were refused, or the repository does not exist";
}

int remote_get(struct remote *remote, CURL *curl, const struct remote_get *get, struct arena *arena,
               struct http_reply *reply, struct error *err) {
    struct download download = {
        .remote = remote, .curl = curl, .get = get, .arena = arena, .reply = reply
    };
    int result = try_until_done(&download, err);
    buffer_free(&download.manifest);
    return result == -EACCES ? error_set(err, EACCES, "%s; %s", err->text, advice(remote)) : result;
}
