"""Where the plugin's files are in a sandbox."""

PREFIX = "/opt/sandbar"
PROGRAMS = f"{PREFIX}/jupyter/bin"
RUN = "/dev/sandbar/jupyter"
DATA = "/var/opt/sandbar/jupyter"

ACTIONS_SOCKET = f"{RUN}/actions.sock"
CONNECTION_FILE = f"{RUN}/kernel-sandbox.json"
