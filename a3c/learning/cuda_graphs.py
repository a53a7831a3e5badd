"""Running a function of tensors on a device, with numpy arrays going in and coming out.

Our networks are small, so a GPU finishes each kernel long before Python can launch the next. A
CUDA graph records the launches once, with the copies in and out, and then replays them as one.
"""

import functools
import gc
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from a3c.arrays import Arrays
from a3c.models.layers import Tensors

Function = Callable[[Tensors], Tensors]

_ALIGNMENT = 256  # in bytes, as CUDA would have allocated them
_WARM_UP_CALLS = 2  # cuBLAS and cuDNN set themselves up on first use, which a graph cannot record


class CudaGraph:
    """The function returns float32 tensors. It must do no harm if run twice, and must never read a
    tensor's value in Python: a replay repeats the kernels, and none of the Python. On the CPU the
    function is simply called."""

    def __init__(self, function: Function, device: torch.device, capture: bool = True) -> None:
        self._function, self._device, self._capture = function, device, capture
        self._graphs: dict[tuple[object, ...], _Graph] = {}
        # Our graphs run one at a time and keep nothing on the GPU, so they can share its memory.
        self._pool = torch.cuda.graph_pool_handle() if device.type == "cuda" else None

    def __call__(self, arrays: Arrays) -> Arrays:
        if self._pool is None:
            results = self._function({name: torch.from_numpy(x) for name, x in arrays.items()})
            return {name: result.numpy() for name, result in results.items()}
        if not self._capture:
            return self.once(arrays)
        layout = tuple((name, array.shape, array.dtype) for name, array in arrays.items())
        if layout not in self._graphs:
            with _in_float32(self._device):
                self._graphs[layout] = _Graph(self._function, arrays, self._pool)
        return self._graphs[layout].replay(arrays)

    def once(self, arrays: Arrays) -> Arrays:
        """With no graph, for shapes that may never come again."""
        if self._pool is None:
            return self(arrays)
        with _in_float32(self._device):
            results = self._function({k: torch.from_numpy(x).cuda() for k, x in arrays.items()})
        return {name: result.numpy(force=True) for name, result in results.items()}


class _Graph:
    """One capture, for one set of shapes: a copy in, the kernels, and a copy out."""

    def __init__(
        self, function: Function, examples: Arrays, pool: "torch.cuda._POOL_HANDLE"
    ) -> None:
        like = [torch.from_numpy(array) for array in examples.values()]
        sizes = [math.ceil(each.nbytes / _ALIGNMENT) * _ALIGNMENT for each in like]

        def unpacked(block: Tensor) -> Tensors:
            pieces = zip(examples, block.split(sizes), like, strict=True)
            return {k: piece[: x.nbytes].view(x.dtype).view(x.shape) for k, piece, x in pieces}

        pinned_in = torch.empty(sum(sizes), dtype=torch.uint8, pin_memory=True)
        self._inputs = {name: each.numpy() for name, each in unpacked(pinned_in).items()}
        self._fill(examples)
        self._stream = torch.cuda.current_stream()
        capturing = _capture_stream(self._stream.device)
        capturing.wait_stream(self._stream)
        with torch.cuda.stream(capturing):
            for _ in range(_WARM_UP_CALLS):
                shapes = {name: x.shape for name, x in function(unpacked(pinned_in.cuda())).items()}

        counts = [shape.numel() for shape in shapes.values()]
        pinned_out = torch.empty(sum(counts), pin_memory=True)
        pieces = zip(pinned_out.split(counts), shapes, strict=True)
        self._outputs = {name: piece.view(shapes[name]).numpy() for piece, name in pieces}
        gc.collect()  # now, because freeing an old graph would invalidate the capture
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, pool, capturing):
            results = function(unpacked(pinned_in.cuda(non_blocking=True))).values()
            pinned_out.copy_(torch.cat([result.flatten() for result in results]), non_blocking=True)
        # By default CUDA waits by spinning, on a core that an emulator could use.
        self._done = torch.cuda.Event(blocking=True)

    def replay(self, arrays: Arrays) -> Arrays:
        self._fill(arrays)
        self._graph.replay()
        self._done.record(self._stream)
        self._done.synchronize()
        return {name: pinned.copy() for name, pinned in self._outputs.items()}

    def _fill(self, arrays: Arrays) -> None:
        for name, array in arrays.items():
            self._inputs[name][...] = array


@contextmanager
def _in_float32(device: torch.device) -> Iterator[None]:
    """cuDNN rounds to 10 bits unless told not to, and a model should play the same everywhere."""
    with torch.cuda.device(device), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@functools.cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """Just one, because cuBLAS keeps a workspace of up to 32 MB for each stream that it meets."""
    return torch.cuda.Stream(device)
