"""Running the rows that are due, several at once, and writing each result as it comes."""

import asyncio
from collections.abc import Callable
from time import monotonic

from nextspeaker.api.hosting.serving import cancel_all
from nextspeaker_service.cli.batch.conversations import Conversations
from nextspeaker_service.cli.batch.ledger import Job, Ledger
from nextspeaker_service.cli.batch.output_file import OutputFile
from nextspeaker_service.cli.batch.results import Result

# A result that takes the place of an earlier one needs the whole output written again. After each
# such rewrite comes a rest so many times as long, which keeps their cost small at any size.
_REST_PER_REWRITE = 50


class Scheduler:
    def __init__(
        self, ledger: Ledger, output: OutputFile, on_result: Callable[[Result], None]
    ) -> None:
        self._ledger = ledger
        self._output = output
        self._on_result = on_result
        self._failures_in_a_row = 0
        self._is_output_behind = False
        self._next_rewrite = 0.0

    async def run(self, conversations: Conversations, concurrency: int, max_failures: int) -> bool:
        """True if it gave up, since `max_failures` conversations failed in a row.

        At that point it only stops starting rows. If one that is under way then succeeds, as a
        slow one may among quick failures, it goes on.
        """
        jobs, running = self._ledger.jobs(), set[asyncio.Task[None]]()
        try:
            while True:
                while (
                    len(running) < concurrency
                    and not 0 < max_failures <= self._failures_in_a_row
                    and (job := next(jobs, None))
                ):
                    running.add(asyncio.create_task(self._run_job(conversations, job)))
                if not running:
                    return next(jobs, None) is not None
                timeout = self._catch_up_output()
                done, _ = await asyncio.wait(
                    running, timeout=timeout, return_when=asyncio.FIRST_COMPLETED
                )
                for task in done:
                    task.result()
                running -= done
        finally:
            await cancel_all(*running)
            self._output.replace(self._ledger.lines())

    async def _run_job(self, conversations: Conversations, job: Job) -> None:
        result = await conversations.result_of(job)
        line = self._ledger.record(result)
        if job.earlier_conversation:
            self._is_output_behind = True
        else:
            self._output.append(line)
        if not result.error:
            self._failures_in_a_row = 0
        elif result.conversation_id:  # a row that was refused says nothing of the provider
            self._failures_in_a_row += 1
        self._on_result(result)

    def _catch_up_output(self) -> float | None:
        """Gives the seconds until it should be called again, if the output is still behind."""
        if not self._is_output_behind:
            return None
        if (start := monotonic()) < self._next_rewrite:
            return self._next_rewrite - start
        self._output.replace(self._ledger.lines())
        self._is_output_behind = False
        self._next_rewrite = monotonic() + (monotonic() - start) * _REST_PER_REWRITE
        return None
