"""The sandbar command, with a store of its own."""

from .command import Program
from .host import PREFIX


class Sandbar(Program):
    """sandbar("ps", "-a") runs any command; sandbar.spawn(...) starts one. `home` is the store.

    An `image` is a name or a folder, such as images.busybox.folder.
    """

    def __init__(self, home):
        self.home = home
        super().__init__(PREFIX / "bin/sandbar", env={"SANDBAR_HOME": home})

    def run(self, *command, image="base", flags=(), **options):
        """`run --rm`. Returns its Result."""
        __tracebackhide__ = True
        return self("run", "--rm", *flags, image, *command, **options)

    def up(self, *flags, image="base", **options):
        """Returns the new sandbox's name."""
        __tracebackhide__ = True
        return self("up", *flags, image, **options).stdout.strip()

    def exec(self, name, *command, flags=(), **options):
        __tracebackhide__ = True
        return self("exec", *flags, name, *command, **options)

    def state(self, name):
        """The State that `inspect` shows."""
        return self("inspect", name).json()[0]["State"]

    def entries(self):
        """What the store holds for sandboxes."""
        return sorted(path.name for path in self.home.glob("sandboxes/[!.]*"))

    def remove_all(self):
        if self.entries():
            for name in self("ps", "-a", "-q").lines:
                # One started with --rm may be removing itself.
                self("rm", "-f", name, check=False)
        assert not self.entries(), f"state is left in {self.home}: {self.entries()}"
