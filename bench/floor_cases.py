"""The runtime against the kernel's floor, and in the three steps that engines take."""

import struct
from pathlib import Path

from stage import Stage
from timing import Command, Failure, Work, time_once


def compiled_filter(stage: Stage, bundle: Path) -> Path:
    """The runtime's own program for the bundle's profile, out of its cache."""
    root = stage.folder / "floor-state"
    time_once([stage.runtime[0], "--root", root, "run", "--bundle", bundle, "warm"])
    entry = next(path for path in (root / ".cache").rglob("*") if path.is_file()).read_bytes()
    _, instructions = struct.unpack_from("II", entry)
    path = stage.folder / "filter"
    path.write_bytes(entry[16:16 + 8 * instructions])
    return path


def against_the_floor(stage: Stage) -> tuple[Work, Work]:
    if not Path("/sys/fs/cgroup/devices").exists():
        raise Failure("the floor program is written for cgroup v1")
    program, bundle = stage.folder / "floor", stage.bundle("/bin/true")
    time_once(["cc", "-O2", "-static", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror",
               "-o", program, Path(__file__).with_name("floor.c")])
    return ([*stage.runtime, "run", "--bundle", bundle, "ours"],
            [program, stage.rootfs, compiled_filter(stage, bundle)])


def create_start_delete(stage: Stage) -> tuple[Work, Work]:
    bundle = stage.bundle("/bin/true")

    def lifecycle(runtime: Command, name: str) -> Work:
        def work() -> None:
            time_once([*runtime, "create", "--bundle", bundle, name])
            time_once([*runtime, "start", name])
            time_once([*runtime, "delete", "--force", name])
        return work
    return lifecycle(stage.runtime, "ours"), lifecycle(stage.crun, "theirs")
