"""Handling of a terminal hangup (SIGHUP)."""

import os

# Recorded at import, because `isatty` returns False after a hangup.
_TERMINAL_DESCRIPTORS = [descriptor for descriptor in (0, 1, 2) if os.isatty(descriptor)]


def detach_from_terminal() -> None:
    """Redirect the terminal's standard streams to the null device, since writes to them fail after a hangup."""
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for descriptor in _TERMINAL_DESCRIPTORS:
        os.dup2(null_descriptor, descriptor)
    os.close(null_descriptor)
