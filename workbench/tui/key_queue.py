"""Sequential handling of keys that arrive in a burst, as they do over a high-latency connection.

Textual routes each key on arrival, so text typed immediately after `/` would miss the prompt and run as commands.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from textual.app import App
from textual.events import Event

_FLUSH_COUNT = 3  # for the key, the message that its binding posts, and the command that the message starts
_TIMEOUT_SECONDS = 0.1


async def dispatch_keys(
    app: App[Any], key_queue: asyncio.Queue[Event], handle_event: Callable[[Event], Awaitable[None]]
) -> None:
    """Pass each event in `key_queue` to `handle_event`, after the messages of the previous event are processed."""
    while True:
        await handle_event(await key_queue.get())
        for _ in range(_FLUSH_COUNT):
            await _flush_messages(app)
        key_queue.task_done()


async def _flush_messages(app: App[Any]) -> None:
    """Wait until the focused widget of `app` and each of its ancestors have processed their pending messages."""
    for node in (app.focused or app.screen).ancestors_with_self:
        processed_event = asyncio.Event()
        if node.call_later(processed_event.set):
            with suppress(TimeoutError):
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    await processed_event.wait()
