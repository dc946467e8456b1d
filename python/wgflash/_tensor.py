"""Tensors that stay on the GPU."""

import math
import operator
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _dtypes, _host, _strides, _wgpu
from ._device import Device, default_device
from ._memory import Loan
from ._recipes import Form

Shape = int | Iterable[int]


def _integers(given: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, given if isinstance(given, Iterable) else (given,)))


def _spread(arguments: tuple[Any, ...]) -> tuple[int, ...]:
    """Both f(2, 3) and f((2, 3))."""
    return _integers(arguments[0] if len(arguments) == 1 else arguments)


def _new_form(shape: Shape, dtype: Any) -> Form:
    sizes = _integers(shape)
    if any(size < 0 for size in sizes):
        raise ValueError(f"the shape is {sizes}, but no size may be negative")
    return Form(_dtypes.element_type(dtype, "dtype"), sizes)


def _or_default(device: Device | None) -> Device:
    if device is not None and not isinstance(device, Device):
        raise TypeError(f"device must be a wgflash.Device, not {type(device).__name__}")
    return device or default_device()


class Tensor:
    """An array in a GPU's memory. An operator that is given one returns others, and does not wait for the GPU.

    `Tensor(data)` copies a NumPy array, a torch tensor or nested lists to the device. Indexing and `transpose` give
    views, which share its memory.
    """

    __slots__ = ("__weakref__", "_device", "_form", "_loan", "_place")

    def __init__(self, data: Any, device: Device | None = None) -> None:
        device, owner = _or_default(device), "the tensor's data"
        if isinstance(data, Tensor):
            form, raw = Form(data._form.element, data.shape), data._read()
        else:
            array = _host.as_array(data, owner)
            form = _host.form_of(array, owner)
            device._engine.pool.room_for(_dtypes.byte_count(form.element, form.shape))  # before anything is copied
            raw = _host.to_bytes(array, form.element, owner)
        self._upload(device, form, raw)

    def _attach(self, device: Device, form: Form, loan: Loan, offset: int = 0) -> Self:
        self._device = device
        self._form = form
        self._loan = loan
        self._place = (loan.block, offset)
        return self

    def _upload(self, device: Device, form: Form, data: _host.Bytes) -> Self:
        engine = device._engine
        with engine.lock:
            loan = engine.pool.lend(engine.pool.room_for(data.size))
            engine.write(loan.block, data)
        return self._attach(device, form, loan)

    @staticmethod
    def _from_bytes(device: Device, form: Form, data: _host.Bytes) -> "Tensor":
        return Tensor.__new__(Tensor)._upload(device, form, data)

    @staticmethod
    def _empty(device: Device, form: Form, zeroed: bool = False) -> "Tensor":
        pool = device._engine.pool
        with device._engine.lock:
            room = pool.room_for(_dtypes.byte_count(form.element, form.shape))
            return Tensor.__new__(Tensor)._attach(device, form, pool.lend_zeros(room) if zeroed else pool.lend(room))

    @staticmethod
    def zeros(shape: Shape, dtype: Any = "float32", device: Device | None = None) -> "Tensor":
        """A tensor of zeros, for which nothing travels from the host."""
        return Tensor._empty(_or_default(device), _new_form(shape, dtype), zeroed=True)

    @staticmethod
    def from_wgpu(buffer: Any, shape: Shape, dtype: Any, device: Device | None = None, *, offset: int = 0) -> "Tensor":
        """A view of a wgpu-py GPUBuffer, from `offset` bytes on. `device` is one from `Device.from_wgpu`."""
        device, form = _or_default(device), _new_form(shape, dtype)
        if _dtypes.long_name(dtype) != _dtypes.LONG_NAMES[form.element]:
            raise TypeError(f"a buffer cannot be read as {_dtypes.long_name(dtype)}, which a GPU lacks")
        address = _wgpu.buffer_address(buffer, device._engine.wgpu_device)
        size = _dtypes.byte_count(form.element, form.shape)
        if not 0 <= offset <= buffer.size - size:
            raise ValueError(f"the tensor needs {size} bytes from offset {offset}, but the buffer has {buffer.size}")
        with device._engine.lock:
            loan = device._engine.pool.borrow(address, buffer.size, buffer)
        return Tensor.__new__(Tensor)._attach(device, form, loan, operator.index(offset))

    @property
    def device(self) -> Device:
        return self._device

    @property
    def dtype(self) -> np.dtype[Any]:
        return _dtypes.numpy_dtype(self._form.element)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._form.shape

    @property
    def ndim(self) -> int:
        return len(self._form.shape)

    @property
    def size(self) -> int:
        return math.prod(self._form.shape)

    @property
    def nbytes(self) -> int:
        """On the GPU, where elements of under 8 bits are packed."""
        return _dtypes.byte_count(self._form.element, self._form.shape)

    # ---- To the host

    def _read(self) -> _host.Bytes:
        dense, engine = self.contiguous(), self._device._engine
        with engine.lock:
            return engine.read([(dense._place, dense.nbytes)])[0]

    def numpy(self) -> NDArray[Any]:
        """A copy in host memory, once the calls so far have ended."""
        return _host.to_numpy(self._read(), self._form.element, self.shape)

    def torch(self, device: Any = "cpu") -> Any:
        """The same, as a torch tensor on that torch device."""
        return _host.to_torch(self._read(), self._form.element, self.shape, device)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a wgflash.Tensor is on the GPU, so NumPy needs a copy of it")
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self.numpy(),)

    def __deepcopy__(self, memo: object) -> "Tensor":
        return Tensor(self, self._device)

    # ---- Views

    def _view(self, form: Form, offset: int = 0) -> "Tensor":
        """`offset` counts elements."""
        bits = _dtypes.BITS[form.element]
        if bits < 8 and (form.strides or offset * bits % 8):
            raise ValueError(f"a view of {bits}-bit elements must be contiguous, and start on a whole byte")
        return Tensor.__new__(Tensor)._attach(self._device, form, self._loan, self._place[1] + offset * bits // 8)

    def __getitem__(self, index: Any) -> "Tensor":
        return self._view(*_strides.select(self._form, index if isinstance(index, tuple) else (index,)))

    def __setitem__(self, index: Any, values: Any) -> None:
        """Overwrites the view with an array or a tensor of its shape and type, or with Python's numbers."""
        view = self[index]
        if isinstance(values, (int, float, list, tuple)):
            values = np.full(view.shape, np.array(values, view.dtype))
        is_here = isinstance(values, Tensor) and values._device is self._device
        # Past so many axes a copy takes several runs, of which one might overwrite what the next must read.
        is_here = is_here and (values._loan is not self._loan or view.ndim <= _strides.COPY_AXES)
        source = values if is_here else Tensor(values, self._device)
        if source._form[:2] != view._form[:2]:
            raise ValueError(f"the values are {source._summary()}, but must be {view._summary()}")
        source._copy_to(view)

    def transpose(self, *axes: Shape) -> "Tensor":
        """A view with its axes in this order, as in NumPy; reversed if none is given."""
        given = _spread(axes) or range(self.ndim)[::-1]
        order = [axis + self.ndim if axis < 0 else axis for axis in given]
        if sorted(order) != list(range(self.ndim)):
            raise ValueError(f"the axes are {tuple(given)}, but must name each of the tensor's {self.ndim} once")
        strides = _strides.strides_of(self._form)
        shape = tuple(self.shape[axis] for axis in order)
        return self._view(_strides.strided(self._form.element, shape, tuple(strides[axis] for axis in order)))

    def reshape(self, *shape: Shape) -> "Tensor":
        """A view if the tensor is contiguous, and else a copy. One size may be -1."""
        given = _spread(shape)
        known = math.prod(size for size in given if size != -1)
        sizes = tuple(self.size // known if size == -1 and known else size for size in given)
        if given.count(-1) > 1 or math.prod(sizes) != self.size or any(size < 0 for size in sizes):
            raise ValueError(f"a tensor of shape {self.shape} cannot take the shape {given}")
        return self.contiguous()._view(Form(self._form.element, sizes))

    def contiguous(self) -> "Tensor":
        """The tensor itself if its elements lie in order with no gaps, and else a copy in which they do."""
        if self._form.strides is None:
            return self
        dense = Tensor._empty(self._device, Form(self._form.element, self.shape))
        self._copy_to(dense)
        return dense

    def _copy_to(self, target: "Tensor") -> None:
        engine, width = self._device._engine, _dtypes.BITS[self._form.element] // 8
        (source_block, source_start), (target_block, target_start) = self._place, target._place
        with engine.lock:
            for recipe, a, b in _strides.copies(self._form, target._form):
                engine.run(recipe, ((source_block, source_start + a * width), (target_block, target_start + b * width)))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor with no axes has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy().item())

    def __int__(self) -> int:
        return int(self.numpy().item())

    def _summary(self) -> str:
        return f"{_dtypes.LONG_NAMES[self._form.element]} {list(self.shape)}"

    def __repr__(self) -> str:
        return f"<wgflash.Tensor {self._summary()}>"
