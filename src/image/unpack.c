#include "image/unpack.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/scope.h"
#include "image/store.h"
#include "linux/credentials.h"
#include "linux/process.h"
#include "linux/root_path.h"

#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

enum { REPORT_SIZE_MAX = 64 << 20 };

/* What the child sends, with the list of opaque folders after it. */
struct report {
    struct error error;
    struct layer_facts facts;
};

static int enter_folder(const char *path, struct error *err) {
    /* With no flag for access times, they stay as they are: a user namespace may not change them.
     */
    unsigned long inert = MS_NODEV | MS_NOSUID | MS_NOEXEC;
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount(path, path, NULL, MS_BIND, NULL) < 0 ||
        mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | inert, NULL) < 0)
        return error_errno(err, "mount %s", path);
    if (chroot(path) < 0 || chdir("/") < 0)
        return error_errno(err, "enter %s", path);
    return 0;
}

static int drop_privileges(struct error *err) {
    uint64_t kept =
        capabilities_held() &
        (CAPABILITY_BIT(CAP_CHOWN) | CAPABILITY_BIT(CAP_DAC_OVERRIDE) | CAPABILITY_BIT(CAP_FOWNER) |
         CAPABILITY_BIT(CAP_FSETID) | CAPABILITY_BIT(CAP_MKNOD) | CAPABILITY_BIT(CAP_SETFCAP));
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "set no_new_privs");
    return capabilities_set(&(struct capabilities){ .effective = kept, .permitted = kept }, err);
}

static int confine(const char *path, int input, int report, struct error *err) {
    /* POLLERR: the parent died before the signal was asked for. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || (fd_wait(report, POLLOUT, 0) & POLLERR))
        _exit(EXIT_FAILURE);
    if (fd_close_others(0, (int[]){ input, report }, 2) < 0)
        return error_errno(err, "close descriptors");
    return enter_folder(path, err) ?: drop_privileges(err);
}

/* The tree is one level below the process's root, where libc never looks for a library. */
static int fill(int input, uint64_t size_limit, struct layer_facts *facts, struct buffer *opaque,
                struct error *err) {
    umask(0);
    AUTO_FD int root = directory_ensure(AT_FDCWD, LAYER_ROOT, 0755, err);
    if (root < 0)
        return root;
    AUTO_FD int copy = open(LAYER_ARCHIVE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return error_errno(err, "write to the store");
    const struct subordinate_ids *ids = home_rootless_ids();
    struct extraction extraction = { input, copy, root, size_limit, ids ? &ids->mapping : NULL };
    return extract_archive(&extraction, facts, opaque, err);
}

static _Noreturn void run_child(int input, const char *path, uint64_t size_limit, int pipe) {
    struct report report = { 0 };
    struct buffer opaque = { 0 };
    if (confine(path, input, pipe, &report.error) < 0)
        error_wrap(&report.error, "confine the unpacker");
    else if (fill(input, size_limit, &report.facts, &opaque, &report.error) == 0)
        report.error = (struct error){ 0 };
    bool sent = fd_write_all(pipe, &report, sizeof report) == 0 &&
                fd_write_all(pipe, opaque.data, opaque.size) == 0;
    _exit(sent ? EXIT_SUCCESS : EXIT_FAILURE);
}

static int collect(pid_t child, int pipe, struct buffer *output, struct error *err) {
    int result = fd_read_to_end(pipe, REPORT_SIZE_MAX, output);
    if (result < 0)
        kill(child, SIGKILL);
    int status = process_reap(child);
    if (result < 0 || status < 0)
        return error_set(err, -MIN(result, status), "read the unpacker's report: %m");
    if (status != 0 || output->size < sizeof(struct report))
        return error_set(err, EIO, "the unpacker ended with status %d", process_exit_code(status));
    return 0;
}

/* The child parsed hostile input, so what it says and leaves is checked. */
static int take_report(struct buffer *output, struct layer_facts *facts, struct error *err) {
    struct report report;
    memcpy(&report, output->data, sizeof report);
    buffer_consume(output, sizeof report);
    if (report.error.code)
        return error_set(err, report.error.code > 0 ? report.error.code : EIO, "%.*s",
                         (int)sizeof report.error.text, report.error.text);
    *facts = report.facts;
    report.facts.digest.hex[DIGEST_DIGITS] = '\0';
    report.facts.blob.hex[DIGEST_DIGITS] = '\0';
    if (!digest_parse(report.facts.digest.hex, &facts->digest) ||
        !digest_parse(report.facts.blob.hex, &facts->blob))
        return error_set(err, EPROTO, "the unpacker gave no digest");
    return 0;
}

static int mark_opaque_folders(const char *path, struct buffer *list, struct error *err) {
    AUTO_FREE char *root_path = xformat("%s/" LAYER_ROOT, path);
    AUTO_FD int root = open(root_path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (root < 0)
        return error_errno(err, "open %s", root_path);
    const char *mark = home_rootless_ids() ? "user.overlay.opaque" : "trusted.overlay.opaque";
    const char *start = buffer_text(list);
    for (const char *name = start; name < start + list->size; name += strlen(name) + 1) {
        AUTO_FD int folder = root_open(root, name, O_RDONLY | O_DIRECTORY, err);
        if (folder == -ENOENT || folder == -ENOTDIR) /* a later member took its place */
            continue;
        if (folder < 0)
            return folder;
        if (fsetxattr(folder, mark, "y", 1, 0) < 0)
            return error_errno(err, "mark %s as opaque", name);
    }
    return 0;
}

int unpack_confined(int input, const char *path, uint64_t size_limit, struct layer_facts *facts,
                    struct error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");
    AUTO_FD int reports = ends[0];
    pid_t child = process_clone(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWPID, -1, NULL);
    if (child == 0) {
        drop_fd(&reports);
        run_child(input, path, size_limit, ends[1]);
    }
    close(ends[1]);
    if (child < 0)
        return error_set(err, -child, "make the unpacker's namespaces: %m");
    AUTO_BUFFER struct buffer output = { 0 };
    if (collect(child, reports, &output, err) < 0 || take_report(&output, facts, err) < 0)
        return -err->code;
    return mark_opaque_folders(path, &output, err);
}
