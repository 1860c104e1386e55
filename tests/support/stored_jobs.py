"""Jobs that exist only in a database, with no file or worker behind them."""

from dataclasses import replace

from dipserve_models.task import Reconstruction, parse_task, placeholder, plan_task
from dipserve_store import attempts, jobs, lifecycle
from dipserve_store.keys import LOCAL_USER

PLAN = plan_task(
    parse_task({"instrument": {"kind": "mri", "kspace": "k"}, "labels": {"sample": "A7"}}),
    {"kspace": placeholder((16, 16), complex)},
)


def claim(tx, memory_bytes=2**40):
    job = lifecycle.claim(tx, "worker", memory_bytes=memory_bytes, threads=1, lease_seconds=60)
    return job and lifecycle.Lease(job.id, job.attempt)


def stored_result(database, items, samples=()):
    """A succeeded job's id. `items` are its images; several make a series."""
    with database.write() as tx:
        plan = replace(PLAN, items=len(items) if len(items) > 1 else None)
        job_id = jobs.add(tx, LOCAL_USER, jobs.NewJob(plan, {}, [])).id
    for image in items:
        with database.write() as tx:
            attempts.save_samples(tx, lease := claim(tx), samples)
            lifecycle.succeed(tx, lease, Reconstruction(image, abs(image), image, {"warnings": []}))
    return job_id
