"""`foresight train linres`."""

from functools import partial

from foresight_isaac.forecast.linres import LinResCfg
from foresight_isaac.training.response import fit

train = partial(fit, LinResCfg(context="wide"))
