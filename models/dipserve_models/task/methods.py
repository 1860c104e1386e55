"""The methods that a task can name."""

from typing import Annotated, Literal

from pydantic import Field

from .section import Section

FastPreset = Literal["draft", "standard", "best"]
Preset = Literal[FastPreset, "paper"]
Steps = Annotated[int, Field(ge=1, le=2**31 - 1)]


class Method(Section):
    kind: str
    preset: Preset = "standard"
    """Time against quality; `paper` is the published recipe, and takes hours."""


class Asgld(Method):
    """An untrained network, noise on its weights, and the mean of its samples. Every preset but
    `paper` runs a small network beside the patch groups of `nonlocal`."""

    kind: Literal["asgld"]
    injection: Literal["adaptive", "constant", "none"] = "adaptive"
    """The weight noise. With `paper` alone, `constant` is plain SGLD and `none` plain DIP."""
    steps: Steps | None = None
    """The length of the chain. Left out, the preset's."""
    burn_in: Annotated[int, Field(ge=0, le=2**31 - 1)] | None = None
    """Steps before averaging starts. Left out, the preset's share of `steps`."""


class BaggedDip(Method):
    """Maximum likelihood, alternating with a bag of independent untrained networks. Every preset
    but `paper` runs small networks beside the patch groups of `nonlocal`."""

    kind: Literal["bagged_dip"]
    inverse: Literal["auto", "exact", "newton_schulz"] = "auto"
    """How `speckle_matrix` inverts the covariance of the looks."""
    steps: Steps | None = None
    """Network steps in all. Left out, the preset's."""
    networks: Annotated[int, Field(ge=1, le=16)] | None = None
    """The size of the bag. Left out, the preset's."""


class NonLocal(Method):
    """Look-alike patches denoise one another, in turn with steps towards the data. No network."""

    kind: Literal["nonlocal"]
    preset: FastPreset = "standard"
    """Time against quality."""
    steps: Steps | None = None
    """The length of the run. Left out, the preset's."""


class Classical(Method):
    """The quick conventional estimate that every job also returns as its baseline."""

    kind: Literal["classical"]
    preset: Preset = "standard"
    """All give the one classical estimate. It is taken so that `kind` alone can be switched."""


AnyMethod = Asgld | BaggedDip | NonLocal | Classical
