"""Weights files as NumPy arrays, so that running a small network needs no PyTorch."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import WEIGHTS

FORMAT_VERSION = 2


def read_header(path: Path) -> dict[str, Any]:
    """The model name, config, training command and scores in a weights file."""
    try:
        with safetensors.safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})["foresight"])
    except (OSError, KeyError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: not a weights file from `foresight train` ({error})") from None
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: written by a newer Foresight; upgrade to read it")
    return header


def read_weights(model: str, path: Path | str | None) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and tensors of `model`, from `path` or as shipped."""
    path = Path(path or WEIGHTS / f"{model}.safetensors")
    header = read_header(path)
    if header["model"] != model:
        raise InputError(f"{path}: holds {header['model']} weights, but {model} is needed")
    return header, finite(path, safetensors.numpy.load_file(path))


def finite(path: Path, tensors: dict[str, Array]) -> dict[str, Array]:
    """The tensors read from `path`, unless they are unusable."""
    if not all(np.isfinite(value).all() for value in tensors.values()):
        raise InputError(f"{path}: the weights hold NaN or infinity")
    return tensors


class Perceptron:
    """The ReLU network that `networks.mlp(*widths)` stored under `name`."""

    def __init__(self, tensors: Mapping[str, Array], name: str, *widths: int) -> None:
        self._layers = []
        for layer, shape in enumerate(zip(widths[1:], widths, strict=False)):
            weight, bias = (tensors.get(f"{name}.{2 * layer}.{key}") for key in ("weight", "bias"))
            if weight is None or bias is None or (weight.shape, bias.shape) != (shape, shape[:1]):
                raise InputError(f"{name}.{2 * layer} must be a layer of shape {list(shape)}")
            self._layers.append((np.ascontiguousarray(weight.T, np.float32), bias))

    def __call__(self, inputs: Array) -> Array:
        """Outputs [N, widths[-1]] for float32 inputs [N, widths[0]]."""
        *hidden, (last, offset) = self._layers
        for weight, bias in hidden:
            inputs = np.maximum(inputs @ weight + bias, 0)
        return inputs @ last + offset
