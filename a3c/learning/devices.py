"""Running a function of tensors on a device, with numpy arrays going in and coming out.

Our networks are small, so a GPU finishes each kernel long before Python can launch the next. A
CUDA graph records the launches once, with the copies in and out, and then replays them as one.
"""

import functools
import gc
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from a3c.arrays import Array

Function = Callable[..., Sequence[Tensor]]

_ALIGNMENT = 256  # in bytes, as CUDA would have allocated them
_WARM_UP_CALLS = 2  # cuBLAS and cuDNN set themselves up on first use, which a graph cannot record


class OnDevice:
    """The function gives float32 tensors. It must do no harm if run twice, and must never read a
    tensor's value in Python: a replay repeats the kernels, and none of the Python."""

    def __init__(self, function: Function, device: torch.device) -> None:
        self._function, self._device = function, device
        self._graphs: dict[tuple[object, ...], _Graph] = {}
        # Our graphs run one at a time and keep nothing on the GPU, so they can share its memory.
        self._pool = torch.cuda.graph_pool_handle() if device.type == "cuda" else None

    def __call__(self, *arrays: Array) -> list[Array]:
        if self._pool is None:
            return [result.numpy() for result in self._function(*map(torch.from_numpy, arrays))]
        layout = tuple((array.shape, array.dtype) for array in arrays)
        if layout not in self._graphs:
            with _in_float32(self._device):
                self._graphs[layout] = _Graph(self._function, arrays, self._pool)
        return self._graphs[layout].replay(arrays)

    def once(self, *arrays: Array) -> list[Array]:
        """With no graph, for shapes that may never come again."""
        if self._pool is None:
            return self(*arrays)
        with _in_float32(self._device):
            results = self._function(*(torch.from_numpy(array).cuda() for array in arrays))
        return [result.numpy(force=True) for result in results]


class _Graph:
    """One recording, for one set of shapes: a copy in, the kernels, and a copy out."""

    def __init__(
        self, function: Function, examples: Sequence[Array], pool: "torch.cuda._POOL_HANDLE"
    ) -> None:
        like = [torch.from_numpy(array) for array in examples]
        sizes = [math.ceil(each.nbytes / _ALIGNMENT) * _ALIGNMENT for each in like]

        def unpacked(block: Tensor) -> list[Tensor]:
            pieces = zip(block.split(sizes), like, strict=True)
            return [piece[: x.nbytes].view(x.dtype).view(x.shape) for piece, x in pieces]

        inbox = torch.empty(sum(sizes), dtype=torch.uint8, pin_memory=True)
        self._inputs = [each.numpy() for each in unpacked(inbox)]
        self._fill(examples)
        self._stream = torch.cuda.current_stream()
        recording = _recording_stream(self._stream.device)
        recording.wait_stream(self._stream)
        with torch.cuda.stream(recording):
            for _ in range(_WARM_UP_CALLS):
                shapes = [result.shape for result in function(*unpacked(inbox.cuda()))]

        counts = [shape.numel() for shape in shapes]
        outbox = torch.empty(sum(counts), pin_memory=True)
        pieces = zip(outbox.split(counts), shapes, strict=True)
        self._outputs = [piece.view(shape).numpy() for piece, shape in pieces]
        gc.collect()  # now, because freeing an old graph would spoil the recording
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, pool, recording):
            results = function(*unpacked(inbox.cuda(non_blocking=True)))
            outbox.copy_(torch.cat([result.flatten() for result in results]), non_blocking=True)
        # By default CUDA waits by spinning, on a core that an emulator could use.
        self._done = torch.cuda.Event(blocking=True)

    def replay(self, arrays: Sequence[Array]) -> list[Array]:
        self._fill(arrays)
        self._graph.replay()
        self._done.record(self._stream)
        self._done.synchronize()
        return [pinned.copy() for pinned in self._outputs]

    def _fill(self, arrays: Sequence[Array]) -> None:
        for pinned, array in zip(self._inputs, arrays, strict=True):
            pinned[...] = array


@contextmanager
def _in_float32(device: torch.device) -> Iterator[None]:
    """cuDNN rounds to 10 bits unless told not to, and a model should play the same everywhere."""
    with torch.cuda.device(device), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@functools.cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    """Just one, because cuBLAS keeps a workspace of up to 32 MB for each stream that it meets."""
    return torch.cuda.Stream(device)
