"""The ways in which a step can fail."""


class Failure(Exception):
    """Its text is for the user, and the browser goes on."""


class Refused(Failure):
    """Chromium answered a command with an error."""


class TimedOut(Failure):
    pass


class BrowserGone(Exception):
    pass


class Cancelled(Exception):
    """The caller has hung up."""
