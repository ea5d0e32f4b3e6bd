"""The layers hold, and the check of them can fail."""

import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
LAYERS = """# Architecture

## Layers

```
src/base            the bottom; src/top is only mentioned
src/left src/right  the middle
src/top
```
"""


def check(source):
    return subprocess.run([SOURCE / "scripts/check-layers", source], capture_output=True, text=True)


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/architecture.md").write_text(LAYERS)
    for folder in ("base", "left", "right", "top"):
        (tmp_path / "src" / folder).mkdir(parents=True)
        (tmp_path / "src" / folder / "a.h").touch()
    return tmp_path


def test_the_source_keeps_to_its_layers():
    result = check(SOURCE)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("header", ['"base/a.h"', '"left/a.h"', '"a.h"', "<top/system.h>"])
def test_a_higher_row_the_own_folder_and_the_system_may_be_included(tree, header):
    (tree / "src/left/a.c").write_text(f"#include {header}\n")
    assert check(tree).returncode == 0


@pytest.mark.parametrize("header", ['"right/a.h"', '"top/a.h"', '"../top/a.h"', "<top/a.h>"])
def test_the_same_or_a_lower_row_may_not(tree, header):
    (tree / "src/left/a.c").write_text(f"\n# include {header}\n")
    result = check(tree)
    assert result.returncode == 1
    assert result.stderr.startswith("src/left/a.c:2: ")


def test_a_folder_that_is_not_listed_fails(tree):
    (tree / "src/stray").mkdir()
    result = check(tree)
    assert result.returncode == 1
    assert "src/stray" in result.stderr


def test_a_document_without_layers_fails(tree):
    (tree / "docs/architecture.md").write_text("# Architecture\n")
    assert check(tree).returncode == 1
