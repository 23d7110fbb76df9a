"""Rate limiting of a live run's redraws."""

from types import SimpleNamespace

from workbench.tui import redraw_throttle


def test_redraw_throttle_allows_redraws_when_idle_and_periodically_during_key_repeat(monkeypatch):
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(redraw_throttle, "time", clock)
    throttle = redraw_throttle.RedrawThrottle()
    assert throttle.try_acquire()

    redraw_count = 0
    for _ in range(50):
        throttle.record_key_press()
        clock.now += 0.1
        redraw_count += throttle.try_acquire()
    assert redraw_count == 2

    clock.now += 0.2
    assert throttle.try_acquire()
