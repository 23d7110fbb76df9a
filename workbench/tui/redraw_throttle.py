"""Rate limiting for the redraws of a live run, which would otherwise delay the handling of keys."""

import time

_DEBOUNCE_SECONDS = 0.25
_MAX_REDRAW_INTERVAL_SECONDS = 2


class RedrawThrottle:
    """A rate limiter that allows redraws between bursts of key presses, and periodically during a long burst."""

    def __init__(self) -> None:
        self._last_key_time = 0.0
        self._last_redraw_time = 0.0

    def record_key_press(self) -> None:
        self._last_key_time = time.monotonic()

    def try_acquire(self) -> bool:
        """Return whether a redraw is allowed now, and if so record it."""
        now = time.monotonic()
        is_idle = now > self._last_key_time + _DEBOUNCE_SECONDS
        is_overdue = now > self._last_redraw_time + _MAX_REDRAW_INTERVAL_SECONDS
        if not (is_idle or is_overdue):
            return False
        self._last_redraw_time = now
        return True
