"""Our rollout costs as a pytorch-mppi user would write them. A state is position, then velocity."""

import math
from abc import ABC, abstractmethod
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.panda import DH, HAND_ANGLE
from foresight_isaac.geometry.spheres import Body


class Cost(ABC):
    """Batched over K rollouts."""

    start: Tensor

    def __init__(self, problem: Any) -> None:
        self.p = SimpleNamespace(**{k: torch.tensor(v) for k, v in problem._asdict().items()})

    @abstractmethod
    def dynamics(self, state: Tensor, action: Tensor, t: int) -> Tensor:
        """The next state."""

    @abstractmethod
    def running_cost(self, state: Tensor, action: Tensor, t: int) -> Tensor:
        """[K] for the step that ended in `state`."""

    def total(self, controls: Array) -> Tensor:
        """[K] for controls [H, d, K]."""
        state, total = self.start.expand(controls.shape[2], -1), torch.zeros(controls.shape[2])
        for t, action in enumerate(torch.tensor(controls).mT):
            state = self.dynamics(state, action, t)
            total += self.running_cost(state, action, t)
        return total


def _nearest(start: Tensor, step: Tensor) -> Tensor:
    along = -(start * step).sum(-1, True) / step.square().sum(-1, True).clamp(min=1e-12)
    return start + along.clamp(0, 1) * step


class BaseCost(Cost):
    """The state also keeps the position and velocity of the step before."""

    def __init__(self, problem: Any) -> None:
        super().__init__(problem)
        self.start = torch.cat([torch.zeros(2), self.p.rates, torch.zeros(4)])

    def dynamics(self, state: Tensor, action: Tensor, t: int) -> Tensor:
        p, position, velocity = self.p, state[:, :2], state[:, 2:4]
        change = action.renorm(2, 0, float(p.max_speed)) - velocity
        change = change.renorm(2, 0, float(p.max_accel * p.dt))
        lag = change * change.norm(dim=1, keepdim=True) / (2 * p.max_accel)
        return torch.cat(
            [position + (velocity + change) * p.dt - lag, velocity + change, state[:, :4]], 1
        )

    def running_cost(self, state: Tensor, action: Tensor, t: int) -> Tensor:
        p, (here, velocity, last, before) = self.p, state[:, None].split(2, -1)
        wall = _nearest(p.walls[:, :2] - here, p.walls[:, 2:] - p.walls[:, :2]).norm(dim=-1).amin(1)
        offset = _nearest(p.means[:, t] - last, p.means[:, t + 1] - p.means[:, t] - here + last)
        distance = offset.norm(dim=-1)
        variance = torch.einsum("kmi,mij,kmj->km", offset, p.covariances[:, t], offset)
        risk = torch.special.ndtr((p.reach - distance) * distance / variance.sqrt()) @ p.weights
        return (
            p.goal_weight * (here[:, 0] - p.targets[t]).norm(dim=1)
            + p.wall_weight * softplus((p.wall_margin + p.radius - wall) / p.wall_softness)
            + p.risk_weights[t] * softplus((risk - p.risk_budget) / p.risk_softness).square()
            + p.smoothness_weight * (velocity - before).square().sum((1, 2))
        )


class ArmCost(Cost):
    """Every sphere against every solid, and against each sphere that it can reach."""

    def __init__(self, problem: Any, body: Body, solids: Array) -> None:
        super().__init__(problem)
        self.start, self.solids = torch.cat([self.p.joints, self.p.velocity]), torch.tensor(solids)
        self.body, self.parts = body, [torch.tensor(body.leaves(n)) for n in range(len(body.trees))]
        self.fixed = torch.tensor(
            [
                [[1, 0, 0, a], [0, cos, -sin, -sin * d], [0, sin, cos, cos * d], [0, 0, 0, 1]]
                for cos, sin, a, d in DH.tolist()
            ]
        )

    def dynamics(self, state: Tensor, action: Tensor, t: int) -> Tensor:
        p, (joints, speeds) = self.p, state.split(7, 1)
        change, top = p.max_joint_accel * p.dt, p.max_joint_speed
        speeds = action.clamp(-top, top).clamp(speeds - change, speeds + change)
        return torch.cat([joints + speeds * p.dt, speeds], 1)

    def running_cost(self, state: Tensor, action: Tensor, t: int) -> Tensor:
        p, (joints, speeds) = self.p, state.split(7, 1)
        centres, gaps = self._centres(joints), torch.full((3, len(state)), math.inf)
        for n, (_, _, channel) in list(enumerate(self.body.trees))[1:]:
            scene = (self._distances(centres[n]) - self.parts[n][:, 3]).amin(1)
            gaps[channel] = gaps[channel].minimum(scene)
        for a, b in self.body.pairs:
            apart = torch.cdist(centres[a], centres[b]) - self.parts[a][:, 3:] - self.parts[b][:, 3]
            gaps[1] = gaps[1].minimum(apart.amin((1, 2)))
        return (
            p.tracking_weight * (joints - p.reference[t]).square().sum(1)
            + p.effort_weight * (speeds - p.feedforward[t]).square().sum(1)
            + p.clearance_weight * (1 - gaps / p.comfort[t]).relu().square().sum(0)
        )

    def _centres(self, joints: Tensor) -> list[Tensor]:
        angles = torch.cat([joints, torch.full((len(joints), 1), HAND_ANGLE)], 1).T
        turns = torch.eye(4).repeat(*angles.shape, 1, 1)
        turns[..., 0, 0] = turns[..., 1, 1] = angles.cos()
        turns[..., 0, 1], turns[..., 1, 0] = -angles.sin(), angles.sin()
        frames = [torch.eye(4).expand(len(joints), 4, 4)]
        for step in self.fixed[:, None] @ turns:
            frames.append(frames[-1] @ step)
        return [
            part[:, :3] @ frames[link][:, :3, :3].mT + frames[link][:, None, :3, 3]
            for part, (link, _, _) in zip(self.parts, self.body.trees, strict=True)
        ]

    def _distances(self, points: Tensor) -> Tensor:
        """[K, S] to the nearest solid."""
        solids = self.solids
        transforms = solids[:, :12].reshape(-1, 3, 4).transpose(0, 1).flatten(0, 1)
        x, y, z = (
            torch.nn.functional.linear(points, transforms[:, :3], transforms[:, 3])
            .abs()
            .chunk(3, -1)
        )
        cylinder = solids[:, 16] > 0
        x, y = torch.where(cylinder, x.hypot(y), x), y * ~cylinder
        x, y, z = x - solids[:, 12], y - solids[:, 13], z - solids[:, 14]
        outside = (x.relu().square() + y.relu().square() + z.relu().square()).sqrt()
        return (outside + x.maximum(y).maximum(z).clamp(max=0) - solids[:, 15]).amin(-1)
