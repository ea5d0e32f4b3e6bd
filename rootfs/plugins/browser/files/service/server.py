"""The service's entry point."""

import os

from chromium import Chromium

READY_FD = 3


def main() -> None:
    os.set_inheritable(READY_FD, False)
    process = Chromium()
    # These load while Chromium starts.
    import socket

    from service import Service

    path = os.path.join(os.environ["SANDBAR_PLUGIN_RUN"], "actions.sock")
    if os.path.lexists(path):
        os.unlink(path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        service = Service(process)
        os.write(READY_FD, b"ready\n")
        os.close(READY_FD)
        service.run(listener)


if __name__ == "__main__":
    main()
