"""The networks' layers on PyTorch, for training."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from foresight_isaac.core.arrays import Array
from foresight_isaac.scope.layers import Activation, Layer, Layers

_ACTIVATIONS: dict[Activation, Layer] = {
    None: nn.Identity(),
    "relu": functional.relu,
    "silu": functional.silu,
}


class Learning(Layers):
    """The `given` tensors are fixed. Any others that a network asks for begin at random."""

    xp = torch

    def __init__(self, given: Mapping[str, Array], device: str = "cpu") -> None:
        self._device = device
        self.tensors = {name: self.constant(value) for name, value in given.items()}

    def parameters(self) -> nn.ParameterList:
        """The tensors that are not fixed."""
        return nn.ParameterList(each for each in self.tensors.values() if each.requires_grad)

    def arrays(self) -> dict[str, Array]:
        """Every tensor, as it is now."""
        return {name: value.detach().cpu().numpy().copy() for name, value in self.tensors.items()}

    def linear(self, name: str, inputs: int, outputs: int, activation: Activation = None) -> Layer:
        fresh, activate = nn.Linear(inputs, outputs), _ACTIVATIONS[activation]
        weight, bias = (self._named(f"{name}.{key}", new) for key, new in fresh.named_parameters())
        return lambda values: activate(functional.linear(values, weight, bias))

    def tensor(self, name: str, *shape: int, learned: bool = False) -> Tensor:
        if learned:
            return self._named(name, torch.randn(shape))
        return self.tensors[self._prefix + name]

    def constant(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self._device)

    def silu(self, values: Tensor) -> Tensor:
        return functional.silu(values)

    def film(self, values: Tensor, modulation: Tensor, block: int = 0) -> Tensor:
        gain, shift = modulation.split(values.shape[1], 1)[2 * block : 2 * block + 2]
        return functional.silu(torch.addcmul(shift, values, 1 + gain))

    def softmax(self, values: Tensor) -> Tensor:
        return values.softmax(1)

    def _named(self, name: str, fresh: Tensor) -> Tensor:
        parameter = nn.Parameter(fresh.detach().to(self._device))
        return self.tensors.setdefault(self._prefix + name, parameter)


def tensor(array: Array) -> Tensor:
    """`array` as float32."""
    return torch.as_tensor(np.asarray(array), dtype=torch.float32)
