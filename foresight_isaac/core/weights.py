"""Weights files: a network's tensors, with its config and the command that made it."""

import json
from dataclasses import asdict
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import WEIGHTS, atomic

FORMAT_VERSION = 2


def read_header(path: Path) -> dict[str, Any]:
    """The model name, config, training command and scores in a weights file."""
    try:
        with safetensors.safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})["foresight"])
        version, *_ = itemgetter("format_version", "model", "config")(header)
    except (OSError, KeyError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: not a weights file from `foresight train` ({error})") from None
    if version > FORMAT_VERSION:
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
    """The tensors read from `path`, in single precision or more, unless they are unusable."""
    if not all(np.isfinite(value).all() for value in tensors.values()):
        raise InputError(f"{path}: the weights hold NaN or infinity")
    return {
        k: v.astype(np.promote_types(v.dtype, np.float32), copy=False) for k, v in tensors.items()
    }


def write_weights(
    path: Path, model: str, cfg: Any, tensors: dict[str, Array], provenance: dict[str, Any]
) -> None:
    """Write atomically, under the name of the `foresight train` model."""
    header = {"format_version": FORMAT_VERSION, "model": model, "config": asdict(cfg)}
    ordered = {name: np.ascontiguousarray(value) for name, value in tensors.items()}
    metadata = {"foresight": json.dumps(header | provenance)}
    with atomic(path) as partial:
        partial.write_bytes(safetensors.numpy.save(ordered, metadata))
