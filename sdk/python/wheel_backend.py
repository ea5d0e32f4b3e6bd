"""A PEP 517 backend that needs no package, so an install needs no network."""

from __future__ import annotations

import base64
import hashlib
import io
import re
import tarfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VERSION = re.findall(r'__version__ = "(.+)"', (ROOT / "sandbar/__init__.py").read_text("utf-8"))[0]
STEM = f"sandbar-{VERSION}"
METADATA = f"""\
Metadata-Version: 2.1
Name: sandbar
Version: {VERSION}
Summary: Run code that nobody has vetted in any container image
License: Apache-2.0
Requires-Python: >=3.9
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Description-Content-Type: text/markdown

""".encode() + (ROOT / "README.md").read_bytes()
WHEEL = b"Wheel-Version: 1.0\nGenerator: sandbar\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def _read(*patterns: str) -> dict[str, bytes]:
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return {str(path.relative_to(ROOT)): path.read_bytes() for path in paths}


def _package() -> dict[str, bytes]:
    return _read("sandbar/*.py", "sandbar/py.typed")


def _record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def _write_wheel(folder: str, payload: dict[str, bytes]) -> str:
    info, name = f"{STEM}.dist-info", f"{STEM}-py3-none-any.whl"
    files = {**payload, f"{info}/LICENSE": (ROOT / "LICENSE").read_bytes(),
             f"{info}/METADATA": METADATA, f"{info}/WHEEL": WHEEL}
    record = "".join(_record(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()
    with zipfile.ZipFile(Path(folder, name), "w") as wheel:
        for path, data in files.items():
            member = zipfile.ZipInfo(path)  # has a fixed date, so builds are identical
            member.external_attr = 0o100644 << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED)
    return name


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    return _write_wheel(wheel_directory, _package())


def build_editable(wheel_directory: str, config_settings: object = None,
                   metadata_directory: object = None) -> str:
    return _write_wheel(wheel_directory, {"sandbar.pth": bytes(ROOT) + b"\n"})


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    files = {**_package(), **_read("LICENSE", "README.md", "pyproject.toml", "wheel_backend.py"),
             "PKG-INFO": METADATA}
    with tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive:
        for path, data in files.items():
            member = tarfile.TarInfo(f"{STEM}/{path}")
            member.size = len(data)
            member.mtime = int((ROOT / "README.md").stat().st_mtime)
            archive.addfile(member, io.BytesIO(data))
    return f"{STEM}.tar.gz"
