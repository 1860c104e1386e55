"""Holds the noise level that a task states against its data."""

from ..task import TaskError
from ..task.schema import Noise

_CONTRADICTION = 3.5


def judge_stated_noise(stated: Noise, level: float, estimate: float, span: float) -> list[str]:
    """Warnings about a `level` where data that covers `span` suggests `estimate`, in any one unit.

    Only a level that is impossible is refused. One under the estimate is not questioned, since fine
    detail passes for noise.
    """
    name = "alpha" if stated.alpha else "sigma"
    value = getattr(stated, name)
    if level > span > 0:
        raise TaskError(
            f"noise.{name}",
            f"found {value:.3g}, which is a noise {level / span:.3g} times the whole spread of the "
            "measurements. State it in the data's own units: 0.05, not 12.75, for values up to 1.",
        )
    if level <= _CONTRADICTION * estimate:
        return []
    return [
        f"The data contradicts {name} = {value:.3g}: it suggests about "
        f"{value * estimate / level:.3g}. The image may be too smooth."
    ]
