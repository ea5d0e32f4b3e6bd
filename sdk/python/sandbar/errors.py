"""Every exception of this package is a SandbarError."""

from __future__ import annotations

from typing import Any, Mapping

from .results import Observation, Result


class SandbarError(Exception):
    """The base of all the others."""


class ProgramNotFound(SandbarError):
    """The sandbar program is missing, or cannot be run."""


class FrameError(SandbarError, ValueError):
    """The bytes are not Docker's frames."""


class SessionError(SandbarError):
    """The session failed. `details` is its result's error, with `stage`, `code` and the rest."""

    def __init__(self, message: str, details: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.details = dict(details or {})


class StartError(SessionError):
    """The sandbox could not be started or attached to."""


class SandboxClosed(SessionError):
    """The sandbox was closed, ran out of time, or was lost."""


class CommandFailed(SandbarError):
    """A command that was run with check=True did not exit with 0."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        how = "timed out" if self.result.timed_out else f"exited with {self.result.exit_code}"
        said = self.result.output + self.result.stderr
        return f"{self.result.command[:200]!r} {how}:\n{said[-2000:]}"


class ActionError(SandbarError):
    """An action was refused or failed, and the sandbox goes on. `code` is the stream's."""

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.code = code


class NotFound(ActionError):
    """There is no such file, job or image."""


class OutsideWorkspace(ActionError):
    """The path leaves the workspace."""


class NotSupported(ActionError):
    """It needs another plugin, capability or backend, which the message names."""


class Timeout(ActionError):
    """A file action, a plugin's action or a wait for a job took too long."""


_BY_CODE: dict[str, type[ActionError]] = {
    "not_found": NotFound, "outside_workspace": OutsideWorkspace, "timeout": Timeout,
    "not_supported": NotSupported, "unknown_action": NotSupported,
}


def error_of(observation: Observation) -> SandbarError:
    code = str(observation.extras.get("code", "failed"))
    if code in ("cancelled", "stopped", "session_timeout", "sandbox_lost"):
        return SandboxClosed(observation.content, {"code": code})
    return _BY_CODE.get(code, ActionError)(observation.content, code)
