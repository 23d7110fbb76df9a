"""Drivers that control the app with key presses, headless or in a pseudo-terminal."""

import asyncio
import os
import sys
import time
from contextlib import suppress

import pexpect
import pyte
from textual import events
from textual.keys import _character_to_key

from workbench.tui.app import WorkbenchApp

TIMEOUT_SECONDS = 60


class AppDriver:
    """A wrapper around Textual's `Pilot` that sends keys to a headless app and waits for its state."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def screen(self):
        """The text of the active screen."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press_keys(self, *keys):
        """Send `keys` in one burst, as a high-latency connection does, and wait until all are handled."""
        for key in keys:
            is_named_key = len(key) > 1
            event = events.Key(key, None) if is_named_key else events.Key(_character_to_key(key), key)
            await self.app.on_event(event)
        join_task = asyncio.ensure_future(self.app.key_queue.join())
        while not join_task.done():
            assert self.app.is_running
            await asyncio.wait([join_task], timeout=0.1)

    async def submit_prompt(self, text):
        """Wait for the prompt, type `text` and press Enter."""
        await self.wait_until(lambda: self.app.prompt.display)
        await self.press_keys(*text, "enter")

    async def wait_until(self, condition):
        """Poll `condition` until it is true. Fail with the screen's text after `TIMEOUT_SECONDS`."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await self.pilot.pause(0.02)

    async def wait_for_text(self, *texts):
        """Wait until the screen contains all of `texts`."""
        await self.wait_until(lambda: all(text in self.screen for text in texts))

    async def wait_until_idle(self):
        """Wait until no run is active and the Results pane is up to date."""
        await self.pilot.pause()
        run_list = self.app.workspace.run_list
        results = self.app.results
        await self.wait_until(
            lambda: not (results.is_busy or results.page_preparer.is_busy or run_list.active_executions)
        )

    async def edit_field(self, key, text):
        """Set the form's field `key` to `text`."""
        await self.press_keys("2")
        await self.wait_until(lambda: any(field.key == key for field in self.app.form.fields))
        self.app.form.highlight_field(key)
        await self.press_keys("enter")
        if key == "model.name":
            await self.wait_for_text("Enter go")
            await self.press_keys(*text, "enter")
        else:
            await self.submit_prompt(text)

    async def open_view(self, view_name):
        """Step through the tabs until the view `view_name` is displayed."""
        await self.wait_until_idle()
        while self.app.results.view_model.view.name != view_name:
            assert view_name in self.app.results.view_model.tab_names
            await self.press_keys("]")
            await self.wait_until_idle()


def run_app(scenario, source=None, size=(80, 24)):
    """Open a headless app of `size` on `source`, and await `scenario` with its `AppDriver`."""

    async def run_headless():
        app = WorkbenchApp(source)
        try:
            async with app.run_test(size=size) as pilot:
                driver = AppDriver(pilot)
                await driver.wait_until_idle()
                await scenario(driver)
        finally:
            app.stop_workers()

    asyncio.run(run_headless())


class Terminal:
    """A `workbench` subprocess in a pseudo-terminal, whose output is fed to a terminal emulator."""

    def __init__(self, *arguments, size=(80, 24), env=None):
        width, height = size
        self.display = pyte.Screen(width, height)
        self.stream = pyte.ByteStream(self.display)
        self.output = b""
        environment = {**os.environ, "TERM": "xterm-256color", "LANG": "C.UTF-8", **(env or {})}
        self.child = pexpect.spawn(
            sys.executable, ["-m", "workbench", *arguments], env=environment, dimensions=(height, width)
        )
        self.child.delaybeforesend = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(pexpect.ExceptionPexpect):  # under CPU load, a killed child outlives pexpect's 0.1 s timeout
            self.child.close(force=True)

    @property
    def screen(self):
        """The text of the emulated screen."""
        return "\n".join(self.display.display)

    def read_output(self, timeout=0.05):
        """Feed the child's pending output to the emulator, waiting up to `timeout` seconds for it."""
        with suppress(pexpect.TIMEOUT, pexpect.EOF):
            chunk = self.child.read_nonblocking(1 << 16, timeout)
            self.output += chunk
            self.stream.feed(chunk)

    def wait_until(self, condition):
        """Read output until `condition` is true. Fail with the screen's text after `TIMEOUT_SECONDS`."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.screen
            self.read_output()

    def wait_for_text(self, text):
        self.wait_until(lambda: text in self.screen)

    def wait_for_exit(self):
        """Wait until the child exits, and return its exit status."""
        self.wait_until(lambda: not self.child.isalive())
        self.read_output()
        return self.child.exitstatus

    @property
    def is_restored(self):
        """Whether the child has left the alternate screen and made the cursor visible again."""
        has_left_alternate_screen = self.output.rfind(b"\x1b[?1049l") > self.output.rfind(b"\x1b[?1049h")
        is_cursor_visible = self.output.rfind(b"\x1b[?25h") > self.output.rfind(b"\x1b[?25l")
        return has_left_alternate_screen and is_cursor_visible
