"""The PyTorch files that the model card's authors publish."""

import pickle
from pathlib import Path

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.weights import finite
from foresight_isaac.forecast.learned import ResponseCfg
from foresight_isaac.forecast.social_force import TIMES

UNKNOWN_HEAD = (
    "the published linres_head.pt cannot be used: how its 96 outputs split into the response's "
    "factors is not documented, and a wrong guess would give wrong forecasts without an error. "
    "Use the shipped weights, `foresight train linres`, or residual_predictor_k1.pt as "
    "weights.residual"
)
_DRIFT = 0.2
"""Growth of the deviation in m/s, which the file lacks. It gives the card's 0.285 m mean error."""


def is_pytorch_file(path: Path | str | None) -> bool:
    """Going by the name."""
    return Path(path or "").suffix.lower() in (".pt", ".pth")


def read_published_residual(path: Path) -> tuple[ResponseCfg, dict[str, Array]]:
    """The settings and tensors of `residual_predictor_k1.pt`. No pickled code is run."""
    import torch

    if path.stem == "residual_predictor":
        raise InputError(
            f"{path}: its authors withdrew this file, which was trained without the robot's force "
            "but run with it; use residual_predictor_k1.pt"
        )
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (pickle.UnpicklingError, RuntimeError, EOFError, IndexError, KeyError, ValueError):
        raise InputError(
            f"{path}: not a file of plain tensors. A pickled model is not loaded, since that would "
            "run its code; save its state_dict() instead"
        ) from None
    tables = [stored, *stored.values()] if isinstance(stored, dict) else [{}]
    if "head" in tables[0]:
        raise InputError(f"{path}: {UNKNOWN_HEAD}")
    state = next((t for t in tables if isinstance(t, dict) and "net.0.weight" in t), None)
    if state is None:
        raise InputError(f"{path}: expected the layers net.0, net.2 and net.4 of a residual model")
    tensors = {
        str(name).replace("net", "residual", 1): value.detach().float().numpy()
        for name, value in state.items()
        if isinstance(value, torch.Tensor)
    }
    config = tables[0].get("config")
    k_robot = config.get("sfm_k_robot", 1.0) if isinstance(config, dict) else 1.0
    cfg = ResponseCfg(sfm_k_robot=k_robot, heading_aligned=False)
    return cfg, finite(path, tensors) | {"error_std": _DRIFT * TIMES}
