"""From an array to the bytes that a program takes, and back. docs/c-api.md describes those.

An array that is laid out so already never comes here. The work is done by the array's own library,
on its device and stream.
"""

import math
import re
import struct
from typing import Any

import numpy as np

from ._core import Tensor
from ._libraries import NumPy

DTYPES = {"pred": "bool", "bf16": "bfloat16"}
PREFIXES = {"s": "int", "u": "uint", "f": "float", "c": "complex"}


def get_dtype(tensor: Tensor) -> str:
    """The name that all the libraries use: "int32" for s32, "float8_e5m2" for f8e5m2."""
    name = tensor.element_type
    return DTYPES.get(name) or PREFIXES[name[0]] + re.sub(r"^(\d+)e", r"\1_e", name[1:])


def get_order(tensor: Tensor) -> list[int]:
    """The dimension at each place in memory, slowest first."""
    return tensor.minor_to_major[::-1] or list(range(len(tensor.shape)))


def check(array: Any, tensor: Tensor, role: str) -> None:
    if tensor.element_type == "token":
        return
    dtype, shape = str(array.dtype).removeprefix("torch."), tuple(array.shape)
    bounded, expected = tensor.bounded_dims, get_dtype(tensor)
    if dtype != expected:
        raise TypeError(f"{role} has the type {dtype}, expected {expected} for {tensor}")
    if len(shape) != len(tensor.shape) or any(
        size > bound if dim in bounded else size != bound
        for dim, (size, bound) in enumerate(zip(shape, tensor.shape, strict=True))
    ):
        raise ValueError(f"{role} has the shape {shape}, expected {tensor}")


def encode(library: NumPy, array: Any, tensor: Tensor) -> Any:
    if tensor.element_type == "token":
        return np.empty(0, np.uint8)
    data = library.to_bytes(library.permute(array, get_order(tensor)))
    if tensor.bits < 8:
        bits = np.unpackbits(data[:, None], axis=1, count=tensor.bits, bitorder="little")
        data = np.packbits(bits, bitorder="little")
    if not tensor.bounded_dims:
        return data
    return library.join(data, struct.pack(f"{array.ndim}i", *array.shape), tensor.nbytes)


def decode(library: NumPy, data: Any, tensor: Tensor) -> Any:
    if tensor.element_type == "token":
        return data
    shape, order = tensor.shape, get_order(tensor)
    if tensor.bounded_dims:
        shape = struct.unpack(f"{len(shape)}i", bytes(data[-4 * len(shape) :].tolist()))
    count = math.prod(shape)
    if tensor.bits < 8:
        bits = np.unpackbits(data, count=count * tensor.bits, bitorder="little")
        data = np.packbits(bits.reshape(count, tensor.bits), axis=1, bitorder="little")
    elements = data[: count * max(1, tensor.bits // 8)].view(library.get_dtype(get_dtype(tensor)))
    return to_logical(library, elements.reshape([shape[dim] for dim in order]), tensor)


def to_logical(library: NumPy, physical: Any, tensor: Tensor) -> Any:
    return library.permute(physical, np.argsort(get_order(tensor)).tolist())
