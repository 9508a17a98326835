"""People forecasters by name. Each one's modules load when it is built."""

import math
from dataclasses import replace
from pathlib import Path

from foresight_isaac.core.settings import SettingError
from foresight_isaac.forecast.config import ForecasterCfg, ForecasterName
from foresight_isaac.forecast.constant_velocity import ConstantVelocity
from foresight_isaac.forecast.people_kalman import PeopleKalman
from foresight_isaac.forecast.tracks import Forecaster
from foresight_isaac.forecast.walkers import DT, STEPS


def weights_key(name: str) -> str | None:
    """The key in `[weights]` that a forecaster reads, if it has weights."""
    if name.startswith("scope") or name == "ensemble":
        return "scope_people"
    return name if name in ("linres", "residual") else None


def make_forecaster(
    name: ForecasterName,
    cfg: ForecasterCfg,
    weights: Path | str | None = None,
    joint: bool = False,
    grid: tuple[float, int] = (DT, STEPS),
) -> Forecaster:
    """With `joint`, SCOPE's tubes carry their joint covariance, which takes longer.

    `grid` is the length and the number of steps, for forecasters that can use any.
    """
    match name:
        case "constant-velocity" | "standing":
            dt = cfg.velocity_window_s or grid[0]
            steps = math.ceil(math.prod(grid) / dt - 1e-9)
            return ConstantVelocity(dt, steps, frozen=name == "standing", drift=cfg.drift)
        case "kalman":
            return PeopleKalman(cfg.acceleration_noise, cfg.position_noise)
        case "linres":
            from foresight_isaac.forecast.linres import LinRes

            return LinRes(weights)
        case "residual":
            from foresight_isaac.forecast.residual import Residual

            return Residual(weights)
        case "social-force":
            from foresight_isaac.forecast.social_force import SocialForce

            return SocialForce()
    return _scope(name, cfg, weights, joint)


def _scope(name: str, cfg: ForecasterCfg, weights: Path | str | None, joint: bool) -> Forecaster:
    from foresight_isaac.forecast.scope_ablations import Diagonal, Ensemble, MeansOnly
    from foresight_isaac.forecast.scope_people import ScopePeople

    forecaster: ScopePeople
    if name == "ensemble":
        forecaster = Ensemble(weights, cfg.samples, joint)
    elif name == "scope-means":
        forecaster = MeansOnly(weights, cfg.drift)
    else:
        forecaster = (Diagonal if name == "scope-diagonal" else ScopePeople)(weights, joint)
    model = forecaster.model
    if name == "scope-uncalibrated":
        model.log_scales[:] = 0
    if cfg.modes is not None:
        if cfg.modes > model.cfg.modes:
            raise SettingError("modes", f"these weights have only {model.cfg.modes} modes")
        model.cfg = replace(model.cfg, kept_modes=cfg.modes)
    return forecaster
