"""The package's exception."""


class Error(RuntimeError):
    """Spillway cannot do what was asked. A bad option or size is a ValueError instead."""

    __module__ = "spillway"
