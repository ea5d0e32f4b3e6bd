"""An OCI bundle with a root of its own."""

import json

from .command import run

CAPABILITIES = [
    "CAP_AUDIT_WRITE", "CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL",
    "CAP_MKNOD", "CAP_NET_BIND_SERVICE", "CAP_NET_RAW", "CAP_SETFCAP", "CAP_SETGID", "CAP_SETPCAP",
    "CAP_SETUID", "CAP_SYS_CHROOT",
]
MOUNTS = [
    ("/proc", "proc", "nosuid,noexec,nodev"),
    ("/dev", "tmpfs", "nosuid,strictatime,mode=755,size=65536k"),
    ("/dev/pts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
    ("/dev/shm", "tmpfs", "nosuid,noexec,nodev,mode=1777,size=65536k"),
    ("/dev/mqueue", "mqueue", "nosuid,noexec,nodev"),
    ("/sys", "sysfs", "nosuid,noexec,nodev,ro"),
]


def default_config():
    """Much what an engine sends, with no seccomp profile, limits or cgroupsPath."""
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs", "readonly": False},
        "hostname": "test",
        "process": {
            "terminal": False,
            "user": {"uid": 0, "gid": 0},
            "args": ["true"],
            "env": ["PATH=/usr/sbin:/usr/bin:/sbin:/bin"],
            "cwd": "/",
            "capabilities": {
                name: list(CAPABILITIES) for name in ("bounding", "effective", "permitted")},
            "noNewPrivileges": True,
        },
        "mounts": [
            {"destination": destination, "type": kind, "source": kind, "options": flags.split(",")}
            for destination, kind, flags in MOUNTS],
        "linux": {
            "namespaces": [{"type": kind} for kind in ("pid", "network", "ipc", "uts", "mount")],
            "resources": {"devices": [{"allow": False, "access": "rwm"}]},
        },
    }


class Bundle:
    """Edit `config`, or its parts `process`, `linux` and `resources`; the runtime fixture saves it.

    `raw` (text or bytes), once set, is saved in place of `config`.
    """

    def __init__(self, path, image):
        self.path = path
        self.rootfs = path / "rootfs"
        self.config = default_config()
        self.raw = None
        path.mkdir()
        run("cp", "-a", image.folder, self.rootfs)
        self.save()

    @property
    def process(self):
        return self.config["process"]

    @property
    def linux(self):
        return self.config["linux"]

    @property
    def resources(self):
        return self.linux["resources"]

    def save(self):
        content = json.dumps(self.config) if self.raw is None else self.raw
        (self.path / "config.json").write_bytes(
            content.encode() if isinstance(content, str) else content)

    def mount(self, destination, kind, *options, source=None):
        entry = {"destination": str(destination), "type": kind, "source": str(source or kind),
                 "options": list(options)}
        self.config["mounts"].append(entry)
        return entry

    def bind(self, source, destination, *options):
        return self.mount(destination, "bind", "rbind", *options, source=source)

    def drop_mount(self, destination):
        """Drops that mount and those beneath it."""
        self.config["mounts"] = [entry for entry in self.config["mounts"]
                                 if not f"{entry['destination']}/".startswith(f"{destination}/")]

    def set_namespace(self, kind, path=None):
        """Asks for a new namespace of this kind, or to join the one at `path`."""
        self.drop_namespace(kind)
        self.linux["namespaces"].append({"type": kind, **({"path": str(path)} if path else {})})

    def drop_namespace(self, kind):
        self.linux["namespaces"] = [ns for ns in self.linux["namespaces"] if ns["type"] != kind]

    def map_users(self, host_id=100000, size=65536):
        """Adds a user namespace, and gives the root filesystem to its root."""
        self.set_namespace("user")
        for key in ("uidMappings", "gidMappings"):
            self.linux[key] = [{"containerID": 0, "hostID": host_id, "size": size}]
        run("chown", "-hR", f"{host_id}:{host_id}", self.rootfs)

    def grant(self, *capabilities):
        for names in self.process["capabilities"].values():
            names.extend(capabilities)
