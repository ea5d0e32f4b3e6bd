"""Limits on browser_actions that the service and the `browser` command share."""

TEXT_MAX = 1 << 20
NUMBER_MAX = 1e9
