"""What networks are built from. One definition runs on NumPy here, and on PyTorch in training."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.geometry.fastmath import ONE, ZERO, silu
from foresight_isaac.geometry.jit import inner_kernel

Tensor = Any
"""An array of whichever library the `Layers` use."""
Layer = Callable[[Tensor], Tensor]
Activation = Literal[None, "relu", "silu"]


class Layers(ABC):
    """Named tensors, and the operations that the two libraries spell differently.

    Attributes:
        xp: The library's module, for everything that they spell alike.
    """

    xp: Any
    _prefix = ""

    def within(self, name: str) -> Self:
        """The same tensors, with `name` and a dot before every name that is asked for."""
        part = copy.copy(self)
        part._prefix += f"{name}."
        return part

    def mlp(self, name: str, *widths: int, activation: Activation = "silu") -> Layer:
        """Linear layers of these widths, with the activation between them."""
        last = len(widths) - 2
        layers = [
            self.linear(f"{name}.{2 * index}", *sizes, activation if index < last else None)
            for index, sizes in enumerate(pairwise(widths))
        ]

        def network(values: Tensor) -> Tensor:
            for layer in layers:
                values = layer(values)
            return values

        return network

    @abstractmethod
    def linear(self, name: str, inputs: int, outputs: int, activation: Activation = None) -> Layer:
        """An affine map of the last axis, and then the activation."""

    @abstractmethod
    def tensor(self, name: str, *shape: int, learned: bool = False) -> Tensor:
        """One of the named tensors."""

    @abstractmethod
    def constant(self, array: Array) -> Tensor:
        """An array that is not stored."""

    @abstractmethod
    def silu(self, values: Tensor) -> Tensor:
        """x / (1 + exp(-x)). It may overwrite `values`."""

    @abstractmethod
    def film(self, values: Tensor, modulation: Tensor, block: int = 0) -> Tensor:
        """`silu` of values [B, W] times 1 + a gain, plus a shift.

        `modulation` [B, blocks·2·W] has both for each block. On NumPy, values may be [B·S, W].
        """

    @abstractmethod
    def softmax(self, values: Tensor) -> Tensor:
        """Over axis 1."""


class Stored(Layers):
    """Trained tensors on NumPy, which costs a quarter of PyTorch's time for each small operation.

    A missing tensor whose name begins with one of the `optional` counts as zero.

    Attributes:
        unread: The names that no network has asked for.
    """

    xp = np

    def __init__(self, tensors: Mapping[str, Array], optional: tuple[str, ...] = ()) -> None:
        self.tensors, self.unread, self._optional = dict(tensors), set(tensors), optional

    def linear(self, name: str, inputs: int, outputs: int, activation: Activation = None) -> Layer:
        weight = np.ascontiguousarray(self.tensor(f"{name}.weight", outputs, inputs).T, np.float32)
        bias = self.tensor(f"{name}.bias", outputs).astype(np.float32)
        is_relu, is_silu = activation == "relu", activation == "silu"

        def layer(values: Array) -> Array:
            if values.ndim > 2:
                return layer(values.reshape(-1, inputs)).reshape(*values.shape[:-1], outputs)
            result = values.dot(weight)
            _activate(result, bias, is_relu, is_silu)
            return result

        return layer

    def tensor(self, name: str, *shape: int, learned: bool = False) -> Array:
        name = self._prefix + name
        self.unread.discard(name)
        if name.startswith(self._optional) and name not in self.tensors:
            self.tensors[name] = np.zeros(shape, np.float32)
        if name not in self.tensors or self.tensors[name].shape != shape:
            raise InputError(f"{name} must be a tensor of shape {list(shape)}")
        return self.tensors[name]

    def constant(self, array: Array) -> Array:
        return array

    def silu(self, values: Array) -> Array:
        flat = values.ravel()
        _silu(flat)
        return flat.reshape(values.shape)

    def film(self, values: Array, modulation: Array, block: int = 0) -> Array:
        result = np.empty(values.shape, np.float32)
        _film(values, modulation, block, result)
        return result

    def softmax(self, values: Array) -> Array:
        shares = np.exp(values - values.max(1, keepdims=True))
        return shares / shares.sum(1, keepdims=True)


@inner_kernel
def _activate(rows: Array, bias: Array, is_relu: bool, is_silu: bool) -> None:
    for index in range(len(rows)):
        row = rows[index]
        for column in range(len(bias)):
            row[column] += bias[column]
        if is_relu:
            for column in range(len(bias)):
                row[column] += max(-row[column], ZERO)
        if is_silu:
            _silu(row)


@inner_kernel
def _silu(values: Array) -> None:
    for index in range(len(values)):
        values[index] = silu(values[index])


@inner_kernel
def _film(values: Array, modulation: Array, block: int, result: Array) -> None:
    rows, width = values.shape
    for index in range(rows):
        gain = modulation[index * len(modulation) // rows, 2 * block * width :]
        shift, row, out = gain[width:], values[index], result[index]
        for column in range(width):
            out[column] = silu(row[column] * (ONE + gain[column]) + shift[column])
