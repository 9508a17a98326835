"""What every network shares: its weights file, and how it runs inside a control loop."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Self

import safetensors.torch
import torch
from torch import nn

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import atomic
from foresight_isaac.core.settings import Settings
from foresight_isaac.core.weights import FORMAT_VERSION, read_weights


class Network(nn.Module):
    """A module stored as one safetensors file, with its config and the command that made it."""

    config_type: ClassVar[type[Settings]]
    cfg: Any

    def save(self, path: Path, model: str, provenance: dict[str, Any]) -> None:
        """Write atomically, under the name of the `foresight train` model."""
        header = {"format_version": FORMAT_VERSION, "model": model, "config": asdict(self.cfg)}
        tensors = {name: value.cpu().contiguous() for name, value in self.state_dict().items()}
        metadata = {"foresight": json.dumps(header | provenance)}
        with atomic(path) as partial:
            partial.write_bytes(safetensors.torch.save(tensors, metadata))

    @classmethod
    def load(cls, model: str, path: Path | str | None = None) -> Self:
        """Read the weights of `model` from `path`, or the shipped ones."""
        header, arrays = read_weights(model, path)
        network = cls(cls.config_type.from_table(header["config"]))
        tensors = {name: torch.from_numpy(value) for name, value in arrays.items()}
        if header["format_version"] == 1:  # Layers have been added since. At zero they do nothing.
            tensors = {k: torch.zeros_like(v) for k, v in network.state_dict().items()} | tensors
        try:
            network.load_state_dict(tensors)
        except RuntimeError:
            raise InputError(
                f"{path}: the tensors do not fit the config stored with them"
            ) from None
        return network.eval().requires_grad_(False)


def mlp(*widths: int, activation: type[nn.Module] = nn.SiLU) -> nn.Sequential:
    """Linear layers of these widths, with the activation between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1])


def tensor(array: Array) -> torch.Tensor:
    """`array` as float32."""
    return torch.as_tensor(array, dtype=torch.float32)


@contextmanager
def realtime() -> Iterator[None]:
    """Infer on one thread: small batches lose time to a pool, and results would vary with it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(threads)
