from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from backmodel.engine.lazy import cached_property


def test_two_instances_compute_at_once_and_keep_their_values():
    both = Barrier(2, timeout=60)

    class Task:
        @cached_property
        def place(self):
            return both.wait()

    tasks = [Task(), Task()]
    with ThreadPoolExecutor(2) as threads:
        places = list(threads.map(lambda task: task.place, tasks))
    assert sorted(places) == [0, 1]
    assert [task.place for task in tasks] == places
