"""Fixes a failing test in a git repository, and saves the commit as fix.patch.

It speaks the event stream itself, so it needs no SDK. The spec clones ./calculator:

    cp -r examples/calculator . && git -C calculator init -q && git -C calculator add .
    git -C calculator -c user.name=me -c user.email=me@localhost commit -qm 'Add mean'
    sandbar session --spec examples/fix_test.json -- python3 examples/fix_test.py
"""

import json
import sys
from pathlib import Path
from typing import Any

FIX = """\
--- a/repo/calculator.py
+++ b/repo/calculator.py
@@ -1,2 +1,2 @@
 def mean(numbers: list[float]) -> float:
-    return sum(numbers) // len(numbers)
+    return sum(numbers) / len(numbers)
"""


def act(action: str, **args: str) -> Any:
    """Our stdout carries actions, and our stdin observations."""
    print(json.dumps({"action": action, "args": args}), flush=True)
    answer = next(event for event in map(json.loads, sys.stdin) if "cause" in event)
    print(answer["content"], file=sys.stderr)
    if answer["observation"] == "error":
        sys.exit(f"{action} failed")
    return answer


def tests_pass() -> bool:
    answer = act("run", command="cd /workspace/repo && python -B -m unittest")
    return bool(answer["extras"]["exit_code"] == 0)


if tests_pass():
    sys.exit("there is nothing to fix")
act("read", path="repo/calculator.py")
act("apply_patch", patch=FIX)
if not tests_pass():
    sys.exit("the fix did not work")
act("run", command="git -c user.name=agent -c user.email=agent@localhost "
                   "commit -qam 'Keep the fraction in mean'")
Path("fix.patch").write_text(act("run", command="git format-patch -1 --stdout")["content"])
act("finish")
