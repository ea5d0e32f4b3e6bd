"""The jupyter plugin: an IPython kernel, the service that drives it, and its commands."""
