"""The jupyter plugin runs this in each kernel. As built-ins, the skills outlast %reset."""

import builtins
import sys

sys.path.insert(0, "/opt/sandbar/agentskills")
import agentskills  # noqa: E402

del sys.path[0]
for name in agentskills.__all__:
    setattr(builtins, name, getattr(agentskills, name))
