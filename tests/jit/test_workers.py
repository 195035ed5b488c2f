import pickle
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from meanshift_cli.jit.progress import Progress
from meanshift_cli.jit.workers import TASKS_PER_THREAD, thread_pool


class Listener(Progress):
    def __init__(self):
        self.amounts = []

    def advance(self, amount):
        self.amounts.append(amount)


def wait_for_a_core(workers):
    deadline = time.monotonic() + 60
    while not workers.free_cores():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_maps_nest_keep_order_and_raise():
    with thread_pool(3) as workers:
        nested = workers.map(lambda n: workers.map(lambda k: n * k, range(9)), range(9))
        assert_array_equal(nested, np.outer(range(9), range(9)))
        with pytest.raises(ZeroDivisionError):
            workers.map(lambda n: 1 / (n - 5), range(9))


def test_the_first_exception_stops_the_rest_of_a_map():
    both_started, done = threading.Barrier(2, timeout=60), []
    caller = threading.current_thread()

    def work(item):
        if item < 2:
            both_started.wait()
            if threading.current_thread() is not caller:
                raise ZeroDivisionError
            wait_for_a_core(workers)  # That of the helper, once it has ended.
        done.append(item)

    with thread_pool(2) as workers, pytest.raises(ZeroDivisionError):
        workers.map(work, range(9))
    assert len(done) == 1


def test_nested_maps_use_no_more_threads_at_once_than_were_asked_for():
    working, counts = set(), []

    def work(_):
        working.add(threading.current_thread())
        time.sleep(0.002)
        counts.append(len(working))
        working.remove(threading.current_thread())

    with thread_pool(2) as workers:
        workers.map(lambda _: workers.map(work, range(10)), range(2))
    # As a wait ends, a thread may take its core back a moment before a helper gives it up.
    assert np.median(counts) <= 2


@pytest.mark.parametrize("how", ["map", "stream"])
def test_a_thread_that_waits_lends_its_core(how):
    both_started, both_present = (threading.Barrier(2, timeout=60) for _ in range(2))
    caller = threading.current_thread()

    def last_task(*_):
        wait_for_a_core(workers)
        return workers.map(lambda _: both_present.wait(), range(2))

    def either(_):
        both_started.wait()
        return [] if threading.current_thread() is caller else last_task()

    with thread_pool(2) as workers:
        results = workers.map(either, range(2)) if how == "map" else workers.stream(last_task, [0])
        assert sorted(max(results)) == [0, 1]


def test_a_map_uses_every_thread():
    all_present = threading.Barrier(3, timeout=60)
    with thread_pool(3) as workers:
        assert sorted(workers.map(lambda _: all_present.wait(), range(3))) == [0, 1, 2]


def test_a_stream_keeps_order_and_takes_few_items_ahead():
    items = iter(range(1000))
    with thread_pool(2) as workers:
        results = workers.stream(lambda item, _: -item, items)
        assert [next(results) for _ in range(5)] == [0, -1, -2, -3, -4]
        assert next(items) <= 5 + 2 * TASKS_PER_THREAD


def test_each_task_counts_once_however_much_it_reports():
    def work(reported, workers):
        workers.part(0.5).progress.advance(reported)

    listener = Listener()
    with thread_pool(1, listener) as workers:
        list(workers.stream(work, [0.5, 7], weight=4))
    assert listener.amounts == [1, 3, 2, 2]


def test_workers_become_serial_in_another_process():
    with thread_pool(2) as workers:
        copy = pickle.loads(pickle.dumps(workers))
    assert (copy.count, copy.map(abs, [-1, -2])) == (1, [1, 2])


def test_an_error_is_raised_only_when_no_helper_is_still_at_work():
    both_started, finished = threading.Barrier(2, timeout=60), []
    caller = threading.current_thread()

    def work(_):
        both_started.wait()
        if threading.current_thread() is caller:
            raise ValueError
        time.sleep(0.05)
        finished.append(True)

    with thread_pool(2) as workers, pytest.raises(ValueError):
        workers.map(work, range(2))
    assert finished == [True]
