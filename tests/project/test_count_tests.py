"""The count that ends scripts/test never hides a failure."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/count-tests"


@pytest.mark.parametrize("status, output, counts", [
    (0, "", "1 0 0"),
    (2, "make: *** Error 1\n", "0 1 0"),
    (0, "..s\n2 passed, 1 skipped, 9 deselected in 0.51s\n", "2 0 1"),
    (1, "1 failed, 7 passed, 2 errors in 61.20s (0:01:01)\n", "7 3 0"),
    (125, "4 passed in 1.00s\nthe guest gave no status\n", "4 1 0"),
    (0, "[====] Synthesis: Tested: 0 | Passing: 0 | Failing: 0 | Crashing: 0\n", "0 1 0"),
    (1, "[SKIP] a::b\n[====] Synthesis: Tested: 5 | Passing: 3 | Failing: 2 | Crashing: 1\n",
     "3 2 1"),
])
def test_counts(status, output, counts):
    result = subprocess.run([SCRIPT, str(status)], input=output, capture_output=True, text=True)
    assert result.stdout == f"{counts}\n"
