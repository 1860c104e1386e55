"""Everything a run needs to carry on, as tensors plus JSON. Nothing is pickled."""

import json
from dataclasses import dataclass
from typing import Any, Self

import torch


@dataclass(frozen=True)
class State:
    step: int
    tensors: dict[str, torch.Tensor]
    values: dict[str, Any]

    def to(self, device: torch.device) -> "State":
        """A copy that a solver may change."""
        tensors = {name: each.to(device, copy=True) for name, each in self.tensors.items()}
        return State(self.step, tensors, self.values)

    def to_bytes(self) -> bytes:
        # Imported here, so that the models run where only torch and the SciPy stack are installed.
        from safetensors.torch import save

        header = json.dumps({"step": self.step, "values": self.values}).encode()
        tensors = {name: each.detach().cpu().contiguous() for name, each in self.tensors.items()}
        return save({**tensors, "json": torch.frombuffer(bytearray(header), dtype=torch.uint8)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        from safetensors.torch import load

        tensors = load(data)
        header = json.loads(tensors.pop("json").numpy().tobytes())
        return cls(header["step"], tensors, header["values"])
