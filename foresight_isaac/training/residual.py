"""`foresight train residual`."""

from functools import partial

from foresight_isaac.forecast.learned import ResponseCfg
from foresight_isaac.training.response import fit

train = partial(fit, ResponseCfg(context="wide", sfm_k_robot=1.0))
