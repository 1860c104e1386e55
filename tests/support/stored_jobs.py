"""Jobs that exist only in a database, with no file or worker behind them."""

from dipserve_models.task import parse_task, placeholder, plan_task
from dipserve_store import lifecycle

PLAN = plan_task(
    parse_task({"instrument": {"kind": "mri", "kspace": "k"}, "labels": {"sample": "A7"}}),
    {"kspace": placeholder((16, 16), complex)},
)


def claim(tx, memory_bytes=2**40):
    job = lifecycle.claim(tx, "worker", memory_bytes=memory_bytes, threads=1, lease_seconds=60)
    return job and lifecycle.Lease(job.id, job.attempt)
