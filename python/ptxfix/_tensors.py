"""Arrays that Python's buffer protocol cannot describe: those of DLPack, and of ml_dtypes."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_ssize_t, c_uint8, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

from ._report import UNAVAILABLE, refusal

ML_DTYPES = {"bfloat16": "bf16", "float8_e4m3fn": "e4m3", "float8_e5m2": "e5m2"}
# By DLDataTypeCode and DLDeviceType.
DLPACK_TYPES = {0: "s{}", 1: "u{}", 2: "f{}", 4: "bf{}", 6: "u{}", 10: "e4m3", 12: "e5m2"}
ON_HOST, ON_GPU = (1, 3), (2, 13)
READ_ONLY = 1


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_uint64),
    )


class DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = (("header", c_uint64 * 3), ("flags", c_uint64), ("tensor", DLTensor))


class PyBuffer(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("owner", c_void_p),
        ("size", c_ssize_t),
        ("itemsize", c_ssize_t),
        ("readonly", ctypes.c_int),
        ("ndim", ctypes.c_int),
        ("format", c_void_p),
        ("shape", POINTER(c_ssize_t)),
        ("strides", POINTER(c_ssize_t)),
        ("unused", c_void_p * 2),
    )


def python_function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


capsule_name = python_function("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)
capsule_pointer = python_function(
    "PyCapsule_GetPointer", c_void_p, ctypes.py_object, ctypes.c_char_p
)
view_from = python_function("PyMemoryView_FromBuffer", ctypes.py_object, POINTER(PyBuffer))


@dataclass
class Tensor:
    """On a GPU, `view` gives only the address and the layout, and must not be read."""

    view: memoryview
    element: str | None = None  # the type's name for --arg, if the view's format does not tell
    gpu: int | None = None
    owner: Any = None  # keeps the memory in place


def from_dlpack(name: str, value: Any) -> Tensor:
    try:
        capsule = value.__dlpack__(max_version=(1, 0))
    except TypeError:
        capsule = value.__dlpack__()
    pointer = capsule_pointer(capsule, capsule_name(capsule))
    if capsule_name(capsule) == b"dltensor_versioned":
        managed = DLManagedTensorVersioned.from_address(pointer)
        tensor, readonly = managed.tensor, bool(managed.flags & READ_ONLY)
    else:
        tensor, readonly = DLTensor.from_address(pointer), False
    # JAX's arrays are immutable, though its capsules do not say so.
    readonly |= type(value).__module__.startswith("jax")
    size, spare_bits = divmod(tensor.bits * tensor.lanes, 8)
    if spare_bits or tensor.device_type not in ON_HOST + ON_GPU:
        raise refusal(f"argument {name} is not made of whole bytes on the host or a CUDA GPU")
    shape, strides, total = tensor.shape[: tensor.ndim], [0] * tensor.ndim, size
    for axis in reversed(range(tensor.ndim)):
        strides[axis] = tensor.strides[axis] * size if tensor.strides else total
        total *= shape[axis]
    if total == 0:
        return Tensor(memoryview(b""))
    # A view with no axes would be taken for a scalar.
    axes = c_ssize_t * (tensor.ndim + 1)
    layout = PyBuffer(tensor.data + tensor.offset, None, total, size, readonly, tensor.ndim + 1)
    layout.shape, layout.strides = axes(1, *shape), axes(total, *strides)
    element = DLPACK_TYPES.get(tensor.code, "b8") if tensor.lanes == 1 else "b8"
    gpu = tensor.device if tensor.device_type in ON_GPU else None
    return Tensor(view_from(layout), element.format(tensor.bits), gpu, capsule)


def tensor_of(name: str, value: Any) -> Tensor:
    dtype = getattr(value, "dtype", None)
    if getattr(getattr(dtype, "type", None), "__module__", "") == "ml_dtypes" and hasattr(
        value, "__array_interface__"
    ):
        return Tensor(memoryview(value.view(f"u{value.itemsize}")), ML_DTYPES.get(str(dtype), "b8"))
    try:
        return Tensor(memoryview(value))
    except (TypeError, ValueError, BufferError):
        if hasattr(value, "__dlpack__"):
            return from_dlpack(name, value)
    raise TypeError(f"argument {name} is of type {type(value).__name__}, not a buffer")


def copy_with_gpu(gpu: int, target: int, source: int, size: int) -> None:
    """In the GPU's primary context, which array libraries use, once all its work is done."""
    driver = ctypes.CDLL("libcuda.so.1")
    device, context = ctypes.c_int(), c_void_p()
    error = driver.cuDeviceGet(ctypes.byref(device), gpu)
    error = error or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
    if not error:
        driver.cuCtxPushCurrent_v2(context)
        error = (
            driver.cuCtxSynchronize()
            or driver.cuMemcpy(c_uint64(target), c_uint64(source), ctypes.c_size_t(size))
            or driver.cuCtxSynchronize()
        )
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
        driver.cuDevicePrimaryCtxRelease_v2(device)
    if error:
        raise refusal(f"cannot copy an array on GPU {gpu}: error {error}", "device", UNAVAILABLE)
