"""A stand-in for a CUDA GPU and its decoder, with real numbers, on a machine that has neither.

Tensors on it live in marked CPU memory. It refuses what CUDA refuses, counts each wait for the
device, and rounds as differently from the CPU as a GPU may.
"""

import threading
from collections import Counter
from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace

import av
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from lbp_torch.media import nvdec_reader
from lbp_torch.ops import kernels
from lbp_torch.runtime import gpu_check

GPU = torch.device("cuda", 0)
READS = {
    *("item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "nonzero"),
    *("unique", "masked_select", "bincount", "nms"),
}
PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "linear", "conv2d"}
INEXACT = PRODUCTS | {
    *("sum", "mean", "var", "cumsum", "scatter_add_", "index_add_", "cdist", "normalize"),
    *("log", "log_", "log1p", "exp", "exp_", "hypot", "atan2", "rsqrt", "softmax", "batch_norm"),
    *("grid_sample", "interpolate", "fft_irfft2"),
}
DIVISIONS = {"div": "mul", "div_": "mul_", "__truediv__": "mul", "__itruediv__": "mul_"}


def on_gpu(value):
    return isinstance(value, Tensor) and hasattr(value.untyped_storage(), "on_gpu")


def placed(values):
    for value in tree_leaves(values):
        if isinstance(value, Tensor):
            value.untyped_storage().on_gpu = True
    return values


class SimulatedGpu(TorchFunctionMode):
    def __init__(self, seed=0):
        super().__init__()
        self.waits, self.uploads = Counter(), Counter()
        self.launches = 0
        """Calls that make or change a tensor on it. On a real GPU most are one kernel."""
        self.bytes = Counter()
        """Those that cross, "up" and "down"."""
        self.faults = {}
        """By a function's name, what to do to its results."""
        self.capturing = None
        self.rounds = True
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__" and on_gpu(args[0]):
            place = {"device": GPU, "is_cuda": True, "is_cpu": False}
            if (attribute := function.__self__.__name__) in place:
                return place[attribute]
        if name in (
            "__get__",
            "__set__",
            "device",
            "_parse_to",
            "_has_compatible_shallow_copy_type",
        ):
            return function(*args, **kwargs)
        if name in ("to", "cpu") or (name == "as_tensor" and isinstance(args[0], Tensor)):
            return self._move(args[0], *(["cpu"] if name == "cpu" else args[1:]), **kwargs)
        if kwargs.pop("pin_memory", False):
            pinned = function(*args, **kwargs)
            pinned.untyped_storage().pinned = True
            return pinned

        tensors = [leaf for leaf in tree_leaves([args, kwargs]) if isinstance(leaf, Tensor)]
        wanted = kwargs.get("device") is not None and torch.device(kwargs["device"]).type == "cuda"
        if not (wanted or any(map(on_gpu, tensors))):
            return function(*args, **kwargs)
        if wanted:
            kwargs["device"] = "cpu"
        self._check(name, args, tensors)
        if name in DIVISIONS and not isinstance(args[1], Tensor):
            function, args = (
                partial(_times, getattr(Tensor, DIVISIONS[name])),
                (args[0], 1 / args[1]),
            )
        result = function(*args, **kwargs)
        given = {tensor.untyped_storage().data_ptr() for tensor in tensors}
        made = (leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor))
        in_place = name == "__setitem__" or name.startswith("__i") or name[-1:] == "_" != name[0]
        self.launches += in_place or any(t.untyped_storage().data_ptr() not in given for t in made)
        if name in INEXACT and result.is_floating_point() and self.rounds:
            ulps = torch.randint(-2, 3, result.shape, generator=self._generator)
            ulps *= result != result.round()  # whole numbers add up exactly in any order
            result += result * (ulps * torch.finfo(result.dtype).eps).to(result.dtype)
        self._record(function, args, kwargs, result)
        return placed(self.faults.get(name, lambda same: same)(result))

    def _check(self, name, args, tensors):
        indexing = name in ("__getitem__", "__setitem__")
        indices = [i for i in tree_leaves(args[1]) if isinstance(i, Tensor)] if indexing else []
        strays = [
            t for t in tensors if t.ndim and not on_gpu(t) and all(t is not i for i in indices)
        ]
        if strays:
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in PRODUCTS and not tensors[0].is_floating_point():
            raise RuntimeError(f"{name} is not implemented for integers on CUDA")
        if name == "fft_irfft2":
            rims = tensors[0][..., [0, -1]]
            if (rims - rims.flip(-2).roll(1, -2).conj()).abs().max() > 1e-4 * rims.abs().max():
                raise RuntimeError("cuFFT's answer to input that is not Hermitian is undefined")
        if name == "linalg_qr":
            raise RuntimeError("every worker would load cuSOLVER for this")
        if name == "conv2d" and torch.backends.cudnn.conv.fp32_precision != "ieee":
            raise RuntimeError("this convolution would be rounded to TF32")
        if (
            any(
                getattr(t.untyped_storage(), "decoded_at", -1) >= self.waits["synchronize"]
                for t in tensors
            )
            and name == "stack"
        ):
            raise RuntimeError("a decoded frame is read before the GPU has been waited for")
        # An index that is a mask, a single number or on the CPU is read or copied at once.
        slow_index = any(i.dtype == torch.bool or not i.ndim or not on_gpu(i) for i in indices)
        slow_index |= indexing and any(type(i) is list for i in _as_tuple(args[1]))
        if name in READS or name in ("tensor", "new_tensor", "as_tensor") or slow_index:
            self._wait(name)

    def _wait(self, name):
        if self.capturing:
            raise RuntimeError(f"{name}: operation not permitted when stream is capturing")
        self.waits[name] += 1

    def _record(self, *call):
        if self.capturing:
            self.capturing.calls.append(call)

    @contextmanager
    def capture(self, graph, **_):
        self.capturing = graph
        try:
            yield
        finally:
            self.capturing = None

    def _move(self, tensor, *args, copy=False, **kwargs):
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        device = GPU if args and on_gpu(args[0]) else device
        goes_up = on_gpu(tensor) if device is None else device.type == "cuda"
        crosses = goes_up != on_gpu(tensor)
        if crosses:
            self.bytes["up" if goes_up else "down"] += tensor.nbytes
            pinned = non_blocking and hasattr(tensor.untyped_storage(), "pinned")
            self.uploads.update(["to"]) if pinned else self._wait("to")
        layout = layout or torch.preserve_format
        moved = tensor.to(dtype=dtype or tensor.dtype, copy=copy or crosses, memory_format=layout)
        self._record(lambda: tensor.to(moved.dtype), (), {}, moved)
        return placed(moved) if goes_up else moved


def _times(multiply, tensor, factor):
    return multiply(tensor if tensor.is_floating_point() else tensor.float(), factor)


def _as_tuple(index):
    return index if isinstance(index, tuple) else (index,)


class SimulatedGraph:
    """Does the captured calls again, on the same memory, and none of the Python between them."""

    def __init__(self, gpu):
        self.gpu, self.calls = gpu, []

    def replay(self):
        self.gpu.launches += 1
        with torch._C.DisableTorchFunction():
            for function, args, kwargs, result in self.calls:
                again = tree_leaves(function(*args, **kwargs))
                for old, new in zip(tree_leaves(result), again, strict=True):
                    if isinstance(old, Tensor) and old.data_ptr() != new.data_ptr():
                        old.copy_(new)


class Proxy:
    def __init__(self, real, **changes):
        self.real = real
        vars(self).update(changes)

    def __getattr__(self, name):
        return getattr(self.real, name)

    def __iter__(self):
        return iter(self.real)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.real.close()


class SimulatedNvdec:
    """Gives NV12 or P010 pictures and, like the real one, never marks one as corrupt."""

    def __init__(self):
        self.codecs, self.tamper, self._open = {"h264", "hevc"}, lambda picture: None, av.open
        self.bound = {threading.current_thread()}

    def open(self, *args, hwaccel=None, **kwargs):
        container = self._open(*args, **kwargs)
        if hwaccel is None or container.streams.video[0].codec_context.name not in self.codecs:
            return container
        assert hwaccel.is_hw_owned and hwaccel.options == {"primary_ctx": "0", "current_ctx": "1"}
        assert threading.current_thread() in self.bound, "no CUDA context is current"
        real = container.streams.video[0]

        def decode(packet):
            with av.logging.Capture():  # what only a look inside the slices would find
                return [self._on_card(picture) for picture in real.codec_context.decode(packet)]

        real.codec_context.copy_opaque, real.codec_context.thread_count = True, 1
        stream = Proxy(real, codec_context=Proxy(real.codec_context, decode=decode, pix_fmt="cuda"))
        return Proxy(
            container,
            streams=Proxy(container.streams, video=[stream]),
            demux=lambda _: container.demux(real),
            seek=lambda offset, stream=None, **how: container.seek(offset, stream=real, **how),
        )

    def _on_card(self, picture):
        layout = "p010le" if "10" in picture.format.name else "nv12"
        surface = picture.reformat(format=layout, dst_color_range=picture.color_range)
        self.tamper(surface)
        changes = {"format": SimpleNamespace(name="cuda"), "is_corrupt": False}
        return Proxy(picture, planes=surface.planes, reformat=surface.reformat, **changes)


@contextmanager
def simulated_gpu(monkeypatch, seed=0):
    gpu, run, from_dlpack = SimulatedGpu(seed), threading.Thread.run, nvdec_reader.from_dlpack
    gpu.nvdec = SimulatedNvdec()

    def run_in_simulation(thread):
        with gpu:
            run(thread)

    def from_decoder(capsule):
        plane = placed(from_dlpack(capsule))
        plane.untyped_storage().decoded_at = gpu.waits["synchronize"]
        return plane

    stand_ins = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "CUDAGraph": lambda: SimulatedGraph(gpu),
        "graph": gpu.capture,
        "graph_pool_handle": object,
        "synchronize": lambda _=None: gpu.waits.update(["synchronize"]),
        "set_device": lambda _: gpu.nvdec.bound.add(threading.current_thread()),
        **dict.fromkeys(("default_stream", "Stream", "stream", "device"), nullcontext),
    }
    with monkeypatch.context() as patch:
        for name, stand_in in stand_ins.items():
            patch.setattr(torch.cuda, name, stand_in)
        patch.setattr(threading.Thread, "run", run_in_simulation)
        patch.setattr(av, "open", gpu.nvdec.open)
        patch.setattr(nvdec_reader, "from_dlpack", from_decoder)
        patch.setattr(kernels, "adopted", {})
        patch.setattr(gpu_check, "_KERNEL_SIZES", [(75, 133)])
        try:
            with gpu:
                yield gpu
        finally:
            gpu_check.fault_of.cache_clear()
