"""A pool of child processes for uninterruptible calls, which are cancelled by killing the child.

`multiprocessing` is unsuitable: it imports the user's script again in each child, and fails on the app's captured
standard streams.
"""

import os
import pickle
import selectors
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from workbench.core.errors import WorkbenchError, describe_error
from workbench.core.progress import Progress
from workbench.core.system.threads import configure_thread_pools

_POLL_SECONDS = 0.05
# Processes are reused, because each takes seconds to import scikit-learn.
_idle_processes: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()


def run_in_subprocess[T](function: Callable[[], T], progress: Progress) -> T:
    """Call the picklable `function` in a child process and return its result. Kill the child on cancellation.

    An exception in the child is raised here as a WorkbenchError.
    """
    process = _take_idle_process() or _start_process()
    assert process.stdin and process.stdout
    try:
        # Pickled twice, so that the child's reader thread never blocks on an import.
        pickle.dump(pickle.dumps(function), process.stdin)
        process.stdin.flush()
        with selectors.DefaultSelector() as selector:  # `select.select` rejects file descriptors from 1,024
            selector.register(process.stdout, selectors.EVENT_READ)
            while not selector.select(_POLL_SECONDS):
                progress.raise_if_cancelled()
        result: T
        result, error_message = pickle.load(process.stdout)
    except BaseException as error:
        process.kill()
        process.communicate()
        if isinstance(error, EOFError | BrokenPipeError):
            raise WorkbenchError("the fit's subprocess was killed, perhaps for lack of memory") from None
        raise
    _idle_processes.put(process)
    if error_message:
        raise WorkbenchError(error_message)
    return result


def _start_process() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # only the parent handles the terminal's SIGHUP and SIGINT
    )


def _take_idle_process() -> subprocess.Popen[bytes] | None:
    """Remove and return a running process from the pool, or None. Processes that have exited are discarded."""
    with suppress(Empty):
        while True:
            process = _idle_processes.get_nowait()
            if process.poll() is None:
                return process
            process.communicate()
    return None


def _serve_requests() -> None:
    """Run the child's main loop: call each function from stdin, and write `(result, error message)` to stdout."""
    requests: SimpleQueue[bytes] = SimpleQueue()

    def read_requests() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # the pipe closes when the parent exits, even if it is killed

    configure_thread_pools(1)
    threading.Thread(target=read_requests, daemon=True).start()
    response_stream = sys.stdout.buffer
    while True:
        try:
            function = pickle.loads(requests.get())
            response = function(), ""
        except Exception as error:
            response = None, describe_error(error)
        pickle.dump(response, response_stream)
        response_stream.flush()


if __name__ == "__main__":
    _serve_requests()
