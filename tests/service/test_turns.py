"""Whose work a free worker takes next, on both databases."""

from dataclasses import replace

import pytest

from dipserve_store import jobs, keys, lifecycle
from dipserve_store.keys import LOCAL_USER, Caller
from tests.support.stored_jobs import PLAN, claim


@pytest.fixture
def queue(deployment):
    class Queue:
        def __init__(self, tx):
            self.tx, self._names = tx, {}
            for name in ("ann", "ben", "cat", "admin"):
                keys.create(tx, name, admin=name == "admin")

        def add(self, owner, name, items=None, priority=0):
            plan = replace(
                PLAN, items=items, task=PLAN.task.model_copy(update={"priority": priority})
            )
            job = jobs.add(self.tx, Caller(owner, admin=False), jobs.NewJob(plan, {}, []))
            self._names[job.id] = name
            return job.id

        def order(self, count):
            """The names of the next jobs, as one worker runs them."""
            names = ""
            while len(names) < count and (lease := claim(self.tx)):
                job = jobs.get(self.tx, LOCAL_USER, lease.job_id)
                names += self._names[job.parent_id or job.id]
                lifecycle.fail(self.tx, lease, "Any end will do.")
            return names

    with deployment.database.write() as tx:
        yield Queue(tx)


def test_keys_take_turns_whatever_their_priorities_and_queues(queue):
    queue.add("ann", "A", items=200, priority=1000)
    assert queue.order(3) == "AAA"
    for name in "123":
        queue.add("ben", name, priority=-5)
    queue.add("cat", "c")
    assert queue.order(8) == "1cA2A3AA"


def test_a_keys_own_jobs_of_equal_priority_take_turns(queue):
    for name in "ABC":
        queue.add("ann", name, items=50)
    queue.order(6)
    assert sorted(queue.order(6)) == list("AABBCC")
    queue.add("ann", "q")
    assert queue.order(1) == "q"
    for name in "1234":  # Nor do many single jobs shut the series out.
        queue.add("ann", name)
    order = queue.order(8)
    assert order[1::2] == "1234" and set(order[::2]) == set("ABC")


def test_priority_orders_a_keys_own_work_and_only_an_admins_outranks_others(queue):
    queue.add("ann", "A", items=3)
    queue.add("ann", "H", items=2, priority=1)
    queue.add("ben", "B", items=3)
    queue.add("admin", "x", priority=-1)
    queue.add("admin", "U", items=2, priority=1)
    assert queue.order(99) == "UUHBxHBABAA"


def test_a_deleted_series_gets_no_turn_before_it_is_cleared(queue):
    series = queue.add("ann", "A", items=5)
    running = claim(queue.tx)
    queue.add("ann", "q")
    lifecycle.remove(queue.tx, series)
    assert queue.order(9) == "q"
    assert jobs.search(queue.tx, LOCAL_USER, parent_id=series, limit=9) == []
    with pytest.raises(lifecycle.LeaseLost):
        lifecycle.release(queue.tx, running)
