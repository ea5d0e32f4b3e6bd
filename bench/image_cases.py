"""Cases that time images: loading them, and starting from a large one."""

import hashlib
import io
import json
import random
import subprocess
import tarfile
from pathlib import Path
from typing import Callable

from stage import IMAGE, Stage
from timing import WARM_UP_ROUNDS, Command, Failure, Work, time_once

LOAD_ROUNDS = 6
# Each layer's number of files and their size: 64 MiB in all.
LAYERS = [(2000, 8 << 10), (500, 32 << 10), (4, 8 << 20), (10, 1 << 10)]


def tar(files: dict[str, bytes]) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


def new_layers(seed: int) -> list[bytes]:
    source = random.Random(seed)
    return [tar({f"data/{seed}-{layer}/{n // 50}/{n}": source.randbytes(size)
                 for n in range(count)}) for layer, (count, size) in enumerate(LAYERS)]


def save(stage: Stage, name: str, layers: list[bytes]) -> Path:
    """An archive as `docker save` writes it."""
    files = {f"{number}/layer.tar": layer for number, layer in enumerate(layers)}
    manifest = [{"Config": "config.json", "RepoTags": [f"{name}:latest"], "Layers": list(files)}]
    digests = ["sha256:" + hashlib.sha256(layer).hexdigest() for layer in layers]
    config = {"os": "linux", "config": {}, "rootfs": {"type": "layers", "diff_ids": digests}}
    path = stage.folder / f"{name}.tar"
    path.write_bytes(tar({**files, "config.json": json.dumps(config).encode(),
                          "manifest.json": json.dumps(manifest).encode()}))
    return path


def load(stage: Stage) -> tuple[Work, Work]:
    """Each round has an image of its own, so neither side has any of its layers."""
    archives = [save(stage, f"load-{seed}", new_layers(seed))
                for seed in range(WARM_UP_ROUNDS + LOAD_ROUNDS)]
    subprocess.run(["sync", "--file-system", stage.folder], check=True)

    def loader(program: Command) -> Callable[[], None]:
        waiting = list(archives)

        def load_next() -> None:
            if not waiting:
                raise Failure(f"load has images for {LOAD_ROUNDS} rounds")
            time_once([*program, "load", "-q", "-i", waiting.pop()])
        return load_next
    return loader(stage.sandbar), loader(stage.docker)


def start_large_image(stage: Stage) -> tuple[Work, Work]:
    layers = [stage.tarball.read_bytes()]
    for seed in range(100, 104):
        layers += new_layers(seed)[:3]
    time_once([*stage.sandbar, "load", save(stage, "large", layers)])
    return ([*stage.sandbar, "run", "--rm", "large", "true"],
            [*stage.sandbar, "run", "--rm", IMAGE, "true"])
