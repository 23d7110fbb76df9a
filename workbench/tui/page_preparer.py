"""Background execution of the slow job that a deferred page waits for."""

from collections.abc import Callable

from workbench.core.display import Page
from workbench.core.errors import Cancelled
from workbench.core.progress import Progress
from workbench.core.system.threads import get_default_job_count
from workbench.reporting.views.pages import DeferredPage
from workbench.tui.worker import Worker


class PagePreparer:
    """A worker thread that prepares one deferred page at a time, so that the other views stay responsive."""

    def __init__(self) -> None:
        self._worker = Worker("pages", niceness=10)
        self._progress = Progress()
        self._active_job: Callable[[Progress], object] | None = None

    @property
    def is_busy(self) -> bool:
        return self._active_job is not None

    async def prepare(self, page: Page) -> bool:
        """Run the job of a deferred `page`, cancelling any other job. Return whether this call completed it."""
        if not isinstance(page, DeferredPage) or page.prepare == self._active_job:
            return False
        self._progress.cancel_event.set()
        progress = self._progress = Progress(get_default_job_count())
        self._active_job = page.prepare
        try:
            await self._worker.submit(lambda: page.prepare(progress))
        except Cancelled:
            return False
        finally:
            if progress is self._progress:
                self._active_job = None
        return True

    def close(self) -> None:
        """Cancel the active job and stop the thread."""
        self._progress.cancel_event.set()
        self._worker.close(timeout=2)
