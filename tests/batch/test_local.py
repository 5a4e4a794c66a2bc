import math
import signal

from creepage.batch import in_order, run_batch


def test_a_failure_keeps_its_place_among_the_results():
    steps = []
    outcomes = run_batch(math.sqrt, [4, -1, 9], on_done=lambda: steps.append(1))
    assert [outcome.result for outcome in outcomes] == [2, None, 3]
    assert outcomes[1].error.startswith("-1: ")
    assert len(steps) == 3


def test_a_worker_that_dies_loses_only_its_own_job():
    harmless, fatal = signal.SIGCHLD, signal.SIGKILL
    outcomes = run_batch(signal.raise_signal, [harmless, fatal, harmless, harmless], jobs=2)
    assert [outcome.error is None for outcome in outcomes] == [True, False, True, True]
    assert "died" in outcomes[1].error


def test_early_results_wait_for_their_turn():
    assert list(in_order([(2, "c"), (0, "a"), (1, "b")])) == [(0, "a"), (1, "b"), (2, "c")]
