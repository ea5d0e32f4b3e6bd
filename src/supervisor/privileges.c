#include "supervisor/privileges.h"

#include "linux/credentials.h"
#include "protocol/prefix.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>

static struct privileges restriction;

int privileges_restrict(struct privileges privileges, struct error *err) {
    restriction = privileges;
    for (int capability = 0; capability < 64; capability++)
        if ((privileges.withheld & CAPABILITY_BIT(capability)) &&
            prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) < 0)
            return error_errno(err, "keep capability %d from the jobs", capability);
    return 0;
}

int privileges_check_user(uid_t uid, struct error *err) {
    if (uid == 0 && restriction.refuses_root)
        return error_set(err, EPERM,
                         "cannot run as root (uid 0) in a --hardened sandbox; give --user another");
    return 0;
}

/* The supervisor's own capability stays, and keeps the child out of the jobs' reach. */
int privileges_drop(struct error *err) {
    uint64_t dropped = restriction.withheld & ~CAPABILITY_BIT(SUPERVISOR_CAPABILITY);
    if (!dropped)
        return 0;
    uint64_t kept = capabilities_held() & ~dropped;
    return capabilities_set(&(struct capabilities){ .effective = kept, .permitted = kept }, err);
}
