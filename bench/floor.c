/* The kernel's share of running data/typical.json: only the system calls that the bundle needs,
 * with no parsing, state or defence against a hostile root. It is a yardstick, not a runtime.
 *
 *   floor ROOTFS FILTER      FILTER is a compiled seccomp program */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MUST(call) must(call, #call)
enum { PLAIN = MS_NOSUID | MS_NOEXEC | MS_NODEV };

static const char *const cgroups[] = { "/sys/fs/cgroup/memory/floor", "/sys/fs/cgroup/pids/floor",
                                       "/sys/fs/cgroup/devices/floor" };
static const struct {
    const char *name;
    unsigned major, minor;
} devices[] = { { "dev/null", 1, 3 },   { "dev/zero", 1, 5 },    { "dev/full", 1, 7 },
                { "dev/random", 1, 8 }, { "dev/urandom", 1, 9 }, { "dev/tty", 5, 0 } };

static long must(long result, const char *call) {
    if (result < 0) {
        perror(call);
        _exit(1);
    }
    return result;
}

static void put(const char *folder, const char *name, const char *value) {
    char path[128];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = MUST(open(path, O_WRONLY | O_CLOEXEC));
    MUST(write(fd, value, strlen(value)));
    close(fd);
}

static void make_cgroups(void) {
    static const char *const rules[] = { "c *:* m",   "b *:* m",    "c 1:3 rwm", "c 1:5 rwm",
                                         "c 1:7 rwm", "c 1:8 rwm",  "c 1:9 rwm", "c 5:0 rwm",
                                         "c 5:2 rwm", "c 136:* rwm" };
    for (size_t i = 0; i < COUNT_OF(cgroups); i++)
        MUST(mkdir(cgroups[i], 0755));
    put(cgroups[0], "memory.limit_in_bytes", "268435456");
    put(cgroups[1], "pids.max", "512");
    put(cgroups[2], "devices.deny", "a");
    int allow = MUST(open("/sys/fs/cgroup/devices/floor/devices.allow", O_WRONLY | O_CLOEXEC));
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        MUST(write(allow, rules[i], strlen(rules[i])));
}

static void bind_read_only(const char *source, const char *target) {
    if (mount(source, target, NULL, MS_BIND | MS_REC, NULL) == 0 || errno != ENOENT)
        MUST(mount(NULL, target, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY | PLAIN, NULL));
}

static void mount_dev(void) {
    static const char *const links[][2] = { { "/proc/self/fd", "dev/fd" },
                                            { "/proc/self/fd/0", "dev/stdin" },
                                            { "/proc/self/fd/1", "dev/stdout" },
                                            { "/proc/self/fd/2", "dev/stderr" },
                                            { "pts/ptmx", "dev/ptmx" } };
    MUST(mount("tmpfs", "dev", "tmpfs", MS_NOSUID | MS_STRICTATIME, "mode=755,size=65536k"));
    MUST(mkdir("dev/pts", 0755) | mkdir("dev/shm", 0755) | mkdir("dev/mqueue", 0755));
    MUST(mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
               "newinstance,ptmxmode=0666,mode=0620,gid=5"));
    MUST(mount("shm", "dev/shm", "tmpfs", PLAIN, "mode=1777,size=65536k"));
    MUST(mount("mqueue", "dev/mqueue", "mqueue", PLAIN, NULL));
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        MUST(mknod(devices[i].name, S_IFCHR | 0666, makedev(devices[i].major, devices[i].minor)));
    for (size_t i = 0; i < COUNT_OF(links); i++)
        MUST(symlink(links[i][0], links[i][1]));
}

static void mount_kernel_views(void) {
    static const char *const files[] = { "proc/kcore",         "proc/keys",
                                         "proc/latency_stats", "proc/timer_list",
                                         "proc/timer_stats",   "proc/sched_debug" };
    static const char *const folders[] = { "proc/acpi", "proc/asound", "proc/scsi",
                                           "sys/firmware" };
    static const char *const read_only[] = { "proc/bus", "proc/fs", "proc/irq", "proc/sys",
                                             "proc/sysrq-trigger" };
    static const char *const views[] = { "sys/fs/cgroup/memory", "sys/fs/cgroup/pids",
                                         "sys/fs/cgroup/devices" };
    MUST(mount("proc", "proc", "proc", 0, NULL));
    MUST(mount("sysfs", "sys", "sysfs", PLAIN | MS_RDONLY, NULL));
    MUST(mount("tmpfs", "sys/fs/cgroup", "tmpfs", PLAIN, "mode=755"));
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        MUST(mkdir(views[i], 0755));
        bind_read_only(cgroups[i], views[i]);
    }
    MUST(mount(NULL, "sys/fs/cgroup", NULL, MS_BIND | MS_REMOUNT | MS_RDONLY | PLAIN, NULL));
    for (size_t i = 0; i < COUNT_OF(read_only); i++)
        bind_read_only(read_only[i], read_only[i]);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        MUST(mount("dev/null", files[i], NULL, MS_BIND, NULL) < 0 && errno != ENOENT ? -1 : 0);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        MUST(mount("tmpfs", folders[i], "tmpfs", MS_RDONLY, NULL) < 0 && errno != ENOENT ? -1 : 0);
}

static void drop_privileges(const struct sock_fprog *filter) {
    const uint32_t kept = 1 << CAP_AUDIT_WRITE | 1 << CAP_KILL | 1 << CAP_NET_BIND_SERVICE;
    MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1024, 1024 }));
    for (int number = 0; number <= CAP_LAST_CAP; number++)
        if (number > 31 || !(kept & 1U << number))
            MUST(prctl(PR_CAPBSET_DROP, number));
    struct __user_cap_data_struct sets[2] = { { .effective = kept, .permitted = kept } };
    MUST(syscall(SYS_capset, &(struct __user_cap_header_struct){ _LINUX_CAPABILITY_VERSION_3, 0 },
                 sets));
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    MUST(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter));
}

static _Noreturn void enter(const char *root, const struct sock_fprog *filter) {
    for (size_t i = 0; i < COUNT_OF(cgroups); i++)
        put(cgroups[i], "tasks", "0");
    umask(0);
    MUST(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL));
    MUST(mount(root, root, NULL, MS_BIND | MS_REC, NULL));
    MUST(chdir(root));
    mount_dev();
    mount_kernel_views();
    MUST(syscall(SYS_pivot_root, ".", "."));
    MUST(umount2(".", MNT_DETACH));
    MUST(mount(NULL, "/", NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL));
    MUST(sethostname("runc", 4));
    MUST(ioctl(MUST(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)), SIOCSIFFLAGS,
               &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }));
    drop_privileges(filter);
    _exit(MUST(execl("/bin/true", "/bin/true", NULL)));
}

int main(int argc, char **argv) {
    static struct sock_filter program[BPF_MAXINSNS];
    if (argc != 3)
        return fputs("usage: floor ROOTFS FILTER\n", stderr), 2;
    long size = MUST(read(MUST(open(argv[2], O_RDONLY | O_CLOEXEC)), program, sizeof program));
    make_cgroups();
    long child = MUST(
        syscall(SYS_clone,
                SIGCHLD | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS,
                0, 0, 0, 0));
    if (child == 0)
        enter(argv[1], &(struct sock_fprog){ size / sizeof *program, program });
    int status;
    MUST(wait(&status));
    for (size_t i = 0; i < COUNT_OF(cgroups); i++)
        MUST(rmdir(cgroups[i]));
    return status != 0;
}
