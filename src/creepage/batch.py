"""Many independent jobs, on one core or several. A failed job does not stop the others."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Generic, TypeVar

from threadpoolctl import threadpool_limits

from creepage.core.errors import CreepageError

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Outcome(Generic[Item, Result]):
    """A job's result, or else why it failed."""

    item: Item
    result: Result | None = None
    error: str | None = None


def run_batch(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    jobs: int = 1,
    on_done: Callable[[], None] = lambda: None,
) -> list[Outcome[Item, Result]]:
    """The outcome of each item, in the order given. With several jobs, `work` must pickle."""
    outcomes = {}
    if min(jobs, len(items)) <= 1:
        finished: Iterator = ((i, _attempt(work, item)) for i, item in enumerate(items))
    else:
        finished = _in_processes(work, dict(enumerate(items)), jobs)
    # One thread per job: results are the same for any `jobs`, and cores are not oversubscribed.
    with threadpool_limits(1):
        for index, outcome in finished:
            outcomes[index] = outcome
            on_done()
    return [outcomes[index] for index in range(len(items))]


def _in_processes(
    work: Callable[[Item], Result], waiting: dict[int, Item], jobs: int
) -> Iterator[tuple[int, Outcome[Item, Result]]]:
    while waiting:
        yield from _until_broken(work, waiting, jobs)
        # A worker died. Jobs start in order, so the culprit is among the first that remain.
        for index in list(waiting)[: jobs + 1]:
            alone = {index: waiting.pop(index)}
            yield from _until_broken(work, alone, 1)
            for item in alone.values():
                yield index, Outcome(item, error=f"{item}: the process that worked on it died.")


def _until_broken(
    work: Callable[[Item], Result], waiting: dict[int, Item], jobs: int
) -> Iterator[tuple[int, Outcome[Item, Result]]]:
    """Finish what a new pool can, removing it from `waiting`."""
    # Forking would copy the locks of the progress bar's and Arrow's threads.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(jobs, len(waiting)), context, initializer=_use_one_thread)
    try:
        futures = {pool.submit(_attempt, work, item): index for index, item in waiting.items()}
        for future in as_completed(futures):
            if not isinstance(future.exception(), BrokenProcessPool):
                del waiting[futures[future]]
                yield futures[future], future.result()
    except BrokenProcessPool:
        return
    finally:
        pool.shutdown(cancel_futures=True)


def _use_one_thread() -> None:
    # The variables reach libraries that are yet to load, the call those that have.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)


def _attempt(work: Callable[[Item], Result], item: Item) -> Outcome[Item, Result]:
    try:
        return Outcome(item, work(item))
    except CreepageError as error:
        return Outcome(item, error=str(error))
    except Exception as error:
        return Outcome(item, error=f"{item}: unexpected {type(error).__name__}: {error}")
