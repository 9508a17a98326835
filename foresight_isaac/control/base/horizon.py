"""The steps of a plan, and forecasts moved onto them."""

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry.polyline import interpolate

CERTIFIED_S, STEP_S, _FAR_STEP_S = 2.0, 0.25, 0.5


class Horizon:
    """Short steps for as long as a certificate reaches, then long ones. None is under a tick.

    Attributes:
        steps: [T] seconds that each lasts.
        times: [T] at which each ends.
        certified: How many are short.
    """

    def __init__(self, seconds: float, tick: float) -> None:
        near, far = max(STEP_S, tick), max(_FAR_STEP_S, tick)
        self.certified = int(np.ceil(CERTIFIED_S / near - 1e-9))
        beyond = max(round((seconds - self.certified * near) / far), 0)
        self.steps = np.repeat([near, far], [self.certified, beyond])
        self.times = self.steps.cumsum()
        self.knots = np.append(0, self.times)
        self._maps: dict[bytes, tuple[Array, Array, Array, Array]] = {}

    def resampled(self, tubes: Tubes) -> Tubes:
        """The likeliest mode at `times`. Past the forecast's end, people keep their velocity
        and their covariance: a tube that grew on would fill any corridor."""
        key, count = tubes.times.tobytes(), len(tubes.origins)
        if key == self.times.tobytes() and tubes.weights.shape[1] == 1:
            return tubes
        if key not in self._maps:
            self._maps[key] = self._linear_maps(tubes.times)
        means, covariances, people, robot = self._maps[key]
        offsets = tubes.means[:, :1] - tubes.origins[:, None, None]
        spread = covariances @ tubes.covariances[:, 0].reshape(count, len(tubes.times), 4)
        return Tubes(
            times=self.times,
            origins=tubes.origins,
            weights=np.ones((count, 1)),
            means=tubes.origins[:, None, None] + means @ offsets,
            covariances=spread.reshape(count, 1, len(self.times), 2, 2),
            response=None if tubes.response is None else people @ tubes.response @ robot,
        )

    def _linear_maps(self, given: Array) -> tuple[Array, Array, Array, Array]:
        """From the `given` times: offsets, covariances, and the two sides of a response."""
        end, late = given[-1], np.maximum(self.times - given[-1], 0)
        window = min(_FAR_STEP_S, end)
        last, earlier = weights_at(np.array([end, end - window]), given)
        means = weights_at(self.times, given) + np.outer(late / window, last - earlier)
        covariances = weights_at(self.times, given)
        robot = weights_at(given, self.times)
        return means, covariances, np.kron(means, np.eye(2)), np.kron(robot, np.eye(2))


def weights_at(at: Array, times: Array) -> Array:
    """[M, S] weights that interpolate values at `times` [S], which start from zero, `at` [M]."""
    return interpolate(at, np.append(0, times), np.eye(len(times) + 1)[:, 1:])
