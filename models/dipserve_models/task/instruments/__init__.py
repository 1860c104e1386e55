"""The instruments that a task can name."""

from typing import get_args

from .base import InstrumentSpec
from .camera import Camera
from .compressed_sensing import CompressedSensing
from .mri import Mri
from .phase_retrieval import PhaseRetrieval
from .speckle import SpeckleAperture, SpeckleImage, SpeckleMatrix

AnyInstrument = (
    CompressedSensing
    | Mri
    | PhaseRetrieval
    | Camera
    | SpeckleMatrix
    | SpeckleAperture
    | SpeckleImage
)

INSTRUMENTS: dict[str, type[InstrumentSpec]] = {
    get_args(spec.model_fields["kind"].annotation)[0]: spec for spec in get_args(AnyInstrument)
}
