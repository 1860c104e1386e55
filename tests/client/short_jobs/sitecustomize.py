"""With this folder on PYTHONPATH, every process cuts jobs that set no `steps` to two."""

from dipserve_models.task import plan

fill_method = plan.fill_method


def fill_briefly(task, *arguments):
    if getattr(task.method, "steps", "not iterative") is None:
        method = task.method.model_copy(update={"steps": 2})
        task = task.model_copy(update={"method": method})
    return fill_method(task, *arguments)


plan.fill_method = fill_briefly
