"""Jobs in processes of this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import lru_cache
from multiprocessing.reduction import ForkingPickler
from typing import Any

from threadpoolctl import threadpool_limits

from creepage.batch.outcome import Answer, Answers, attempt, died


def in_processes(work: Callable[[Any], Any], waiting: dict[int, Any], count: int) -> Answers:
    while waiting:
        yield from _until_broken(work, waiting, count)
        # A worker died. Jobs start in order, so the culprit is among the first that remain.
        for index in list(waiting)[: count + 1]:
            alone = {index: waiting.pop(index)}
            yield from _until_broken(work, alone, 1)
            yield from ((index, died(item)) for item in alone.values())


def new_pool(count: int) -> ProcessPoolExecutor:
    """Processes of one thread each, which end with their parent however it ends."""
    # Forking would copy the locks of the progress bar's and Arrow's threads.
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _prepare)


def use_one_thread() -> None:
    # The variables reach libraries that are yet to load, the call those that have.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)


def _until_broken(work: Callable[[Any], Any], waiting: dict[int, Any], count: int) -> Answers:
    """Finish what a new pool can, removing it from `waiting`."""
    packed = bytes(ForkingPickler.dumps(work))
    others = set(multiprocessing.active_children())
    pool = new_pool(min(count, len(waiting)))
    try:
        futures = {pool.submit(_attempt, packed, item): index for index, item in waiting.items()}
        for future in as_completed(futures):
            index = futures.pop(future)
            if not isinstance(future.exception(), BrokenProcessPool):
                del waiting[index]
                yield index, future.result()
    except BrokenProcessPool:
        return
    finally:
        # An interrupted run must not wait for jobs that may take an hour.
        for process in set(multiprocessing.active_children()) - others if waiting else ():
            process.terminate()
        pool.shutdown(cancel_futures=True)


def _attempt(packed: bytes, item: Any) -> Answer:
    return attempt(_unpacked(packed), item)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Any:
    """Once in each process, since a model takes longer to set up than to answer."""
    return ForkingPickler.loads(packed)


def _prepare() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    use_one_thread()
