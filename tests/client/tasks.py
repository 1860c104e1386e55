"""Small tasks, in memory and on disk."""

import json
import uuid
from pathlib import Path

import numpy as np

from tests.support.api import small_task
from tests.support.processes import wait_for


def fresh_task(steps=None, **top_level):
    """Its k-space and label are new to the service."""
    task = small_task(steps, labels={"run": uuid.uuid4().hex}, **top_level)
    task["instrument"]["kspace"] *= np.random.default_rng().uniform(0.99, 1)
    return task


def failing_task():
    task = fresh_task()
    task["instrument"]["kspace"][:] = np.nan
    return task


def finish_early(job):
    """The report then has a warning."""
    wait_for(lambda: job.status == "running", "the job to start")
    job.finish().wait()


def write_task(task, folder="scan"):
    """The task file's path. Its arrays lie beside it."""
    Path(folder).mkdir(exist_ok=True)
    plain = {**task, "instrument": dict(task["instrument"])}
    for section in (plain, plain["instrument"]):
        for field, value in section.items():
            if isinstance(value, np.ndarray):
                section[field] = f"{field}.npy"
                np.save(Path(folder, section[field]), value)
    Path(folder, "task.json").write_text(json.dumps(plain))
    return f"{folder}/task.json"
