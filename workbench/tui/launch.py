"""The lifecycle of the app's process: signal handling, and the handling of active runs on exit."""

import asyncio
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

from workbench import api
from workbench.core.system.preferences import Preferences
from workbench.core.system.signals import detach_from_terminal
from workbench.experiments.storage.history import get_run_directory
from workbench.models.solvers.precompile import precompile_in_background
from workbench.tui.app import WorkbenchApp
from workbench.tui.base_app import ExitMode

_EXIT_MODE_BY_SIGNAL: dict[int, ExitMode] = {signal.SIGHUP: "finish", signal.SIGTERM: "cancel", signal.SIGINT: "cancel"}


def launch_app(source: str | None, cluster: str | None) -> None:
    """Run the app on `source`, then exit the process. `cluster` overrides the stored Dask scheduler address."""
    preferences = Preferences.load()
    app = WorkbenchApp(source, replace(preferences, cluster=cluster or preferences.cluster))
    try:
        asyncio.run(_run_with_signal_handlers(app))
    finally:
        # There is no return value if the terminal failed, in which case active runs must still complete.
        exit_mode = app.return_value or "finish"
        app.save_session()
        active_executions = list(app.workspace.run_list.active_executions)
        app.stop_workers(exit_mode)
    if exit_mode == "detach":
        for execution in active_executions:
            _resume_in_subprocess(execution, app.preferences.cluster)
    sys.exit(app.return_code)


async def _run_with_signal_handlers(app: WorkbenchApp) -> None:
    loop = asyncio.get_running_loop()

    def handle_signal(signal_number: int, _frame: object) -> None:
        if signal_number == signal.SIGHUP:
            detach_from_terminal()
            return_code = 0
        else:
            for execution in app.workspace.run_list.active_executions:
                execution.cancel()
            return_code = 130
        with suppress(RuntimeError):  # the event loop may be closed while a run is still finishing
            loop.call_soon_threadsafe(app.exit, _EXIT_MODE_BY_SIGNAL[signal_number], return_code)

    for signal_number in _EXIT_MODE_BY_SIGNAL:
        signal.signal(signal_number, handle_signal)
    loop.call_later(1, precompile_in_background)
    await app.run_async(mouse=app.preferences.mouse)


def _resume_in_subprocess(execution: api.Execution, cluster: str | None) -> None:
    """Resume `execution` in a detached process, so that this process can exit and return control to the shell."""
    if execution.snapshot().is_complete:
        return
    if not execution.is_stored:
        raise api.WorkbenchError(f"run {execution.id} cannot continue in the background, since it could not be stored")
    command = [sys.executable, "-P", "-m", "workbench", "runs", "resume", execution.id]
    if cluster:
        command += ["--cluster", cluster]
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    )
    while process.poll() is None and not get_run_directory(execution.id).is_running:
        time.sleep(0.02)
    print(f"run {execution.id} continues in the background; `workbench` shows it")
