"""Driving `sandbar session`, and reading its result."""

import json

from support import run


def line(action, **args):
    return json.dumps({"action": action, "args": args}) + "\n"


class Outcome:
    """What a finished session wrote: `events`, the `answers` to actions, and the result."""

    def __init__(self, finished):
        self.status, self.stderr = finished.returncode, finished.stderr
        self.events = [json.loads(text) for text in finished.lines]
        assert self.events[-1]["observation"] == "result", finished
        self.result = self.events[-1]["extras"]
        self.error = self.result["error"]
        self.answers = [event for event in self.events if "cause" in event]
        self.contents = [answer["content"] for answer in self.answers]
        assert (self.status == 0) == (self.error is None), finished

    def assert_ok(self):
        assert self.error is None, self.error
        return self

    def assert_failed(self, stage, code, *words):
        assert self.error and (self.error["stage"], self.error["code"]) == (stage, code), self.error
        assert all(word in self.error["message"] for word in words), self.error
        return self


def session(sandbar, *flags, commands=(), spec=None, **options):
    """Runs each command as an action. A `spec` is a dictionary, or a file's bytes."""
    if spec is not None:
        path = next(folder for folder in sandbar.home.parents if folder.exists()) / "spec.json"
        path.write_bytes(spec if isinstance(spec, bytes) else json.dumps(spec).encode())
        flags = ("--spec", path, *flags)
    actions = "".join(line("run", command=command) for command in commands)
    return Outcome(sandbar("session", *flags, input=actions, check=False, **options))


def begin(sandbar, *flags, **options):
    """A session that has said `ready`, and its sandbox's name."""
    process = sandbar.spawn("session", *flags, **options)
    return process, json.loads(process.read_line())["extras"]["sandbox"]


def manifest(*entries):
    return {"manifest": {"entries": list(entries)}}


def git(folder, *args):
    return run("git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.org", *args)


def make_repository(folder):
    """It has the branches main and `$(id)`, and links that lead in and out."""
    (folder / "docs").mkdir(parents=True)
    (folder / "docs/which").write_text("main\n")
    (folder / "out").symlink_to("/tmp")
    (folder / "in").symlink_to("docs")
    git(folder, "init", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "first")
    git(folder, "checkout", "-b", "$(id)")
    (folder / "docs/which").write_text("other\n")
    git(folder, "commit", "-am", "second")
    git(folder, "checkout", "main")
    return folder
