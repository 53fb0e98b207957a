"""The device, precision and threads to use here."""

__lazy_modules__ = ["psutil", "torch"]

import ctypes
import functools
import gc
import os
import platform
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil
import torch

from augcheck.errors import require

V100_INSTALL = (
    "python3.14 -m venv v100",
    'v100/bin/pip install "torch==2.14.*" --index-url https://download.pytorch.org/whl/cu126',
    "v100/bin/pip install .",
)
_USE_CPU = "ACCELERATE_USE_CPU"  # `accelerate launch --cpu` sets it too, and Trainer reads it


@dataclass(frozen=True)
class Hardware:
    device: str
    name: str
    precision: str
    reason: str

    @property
    def dtype(self) -> torch.dtype:
        return {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}[self.precision]

    def __str__(self) -> str:
        return f"{self.name}, {self.precision} ({self.reason})"


@contextmanager
def cpu_only(use_cpu: bool) -> Iterator[None]:
    """With `use_cpu`, keep every model on the CPU: in this block, and in the workers and Slurm jobs that it starts."""
    before = os.environ.get(_USE_CPU)
    if use_cpu:
        os.environ[_USE_CPU] = "true"
    try:
        yield
    finally:
        os.environ.pop(_USE_CPU, None)
        if before is not None:
            os.environ[_USE_CPU] = before


def is_cpu_only() -> bool:
    return os.environ.get(_USE_CPU, "").lower() == "true"


def detect(precision: str = "auto", use_cpu: bool = False) -> Hardware:
    """Describe the device and choose its precision. This changes nothing in the process."""
    use_cpu = use_cpu or is_cpu_only()
    if torch.cuda.is_available() and not use_cpu:
        index = int(os.environ.get("LOCAL_RANK", 0))
        device, name, capability = "cuda", torch.cuda.get_device_name(index), torch.cuda.get_device_capability(index)
        _require_kernels(name, capability, torch.cuda.get_arch_list())
        # Not is_bf16_supported(): it counts emulation, and so says yes on a V100.
        native = ["bf16", "fp16"] if capability >= (8, 0) else ["fp16"] if capability >= (7, 0) else []
        require(precision != "bf16" or "bf16" in native, f"{name} only emulates bf16. Use --precision fp16.")
    elif torch.backends.mps.is_available() and not use_cpu:
        device, name, native = "mps", "Apple GPU", []
    else:
        threads = torch.get_num_threads()
        device, name = "cpu", "CPU, 1 thread" if threads == 1 else f"CPU, {threads} threads"
        features = torch.cpu.get_capabilities()
        native = ["bf16"] if features.get("avx512_bf16") or features.get("amx_bf16") else []
        require(precision != "fp16", "fp16 needs a GPU. Use --precision auto, bf16 or fp32.")
    if precision != "auto":
        return Hardware(device, name, precision, "as asked")
    if native:
        return Hardware(device, name, native[0], "native on this hardware")
    return Hardware(device, name, "fp32", "no fast half precision here")


def choose_hardware(precision: str, use_cpu: bool) -> Hardware:
    """Like `detect`, but `auto` follows the precision that `accelerate launch` was given."""
    launcher = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")  # "no" is also what it says when nobody chose
    if precision != "auto" or launcher not in ("fp16", "bf16"):
        return detect(precision, use_cpu)
    automatic = detect("auto", use_cpu)
    if launcher == "fp16" and automatic.device == "cpu":
        return automatic
    return detect(launcher, use_cpu)


def without_overflow(config: Mapping[str, Any], hardware: Hardware) -> Hardware:
    """Use float32 in place of fp16 for a model that was trained in bf16, as T5 was: its activations can overflow.

    `config` comes from `loading.read_config`. That of a loaded model has forgotten the checkpoint's dtype.
    """
    stored_in_bf16 = "bfloat16" in (config.get("dtype"), config.get("torch_dtype"))
    if hardware.precision == "fp16" and (stored_in_bf16 or "t5" in config.get("model_type", "")):
        return replace(hardware, precision="fp32", reason="this model can overflow fp16")
    return hardware


def _require_kernels(name: str, capability: tuple[int, int], built_for: list[str]) -> None:
    """With a wheel that has dropped an old card, torch only warns and then fails at the first kernel."""
    oldest = min((int(match[1]) for arch in built_for if (match := re.match(r"sm_(\d+)", arch))), default=0)
    require(
        capability[0] * 10 + capability[1] >= oldest,
        f"This build of PyTorch has no kernels for the {name}. The last that has them needs Python 3.14. "
        f"In augcheck's folder, run: {' && '.join(V100_INSTALL)}",
    )


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


@functools.cache
def tune_process() -> None:
    """Set the threads, caches and allocator for good. Only commands and workers call this, never the library."""
    # `accelerate launch` sets OMP_NUM_THREADS=1 unasked, and a deliberate 1 looks the same: hence our own variable.
    if threads := os.environ.get("AUGCHECK_THREADS"):
        torch.set_num_threads(int(threads))
    elif "ACCELERATE_MIXED_PRECISION" in os.environ and os.environ.get("OMP_NUM_THREADS") == "1":
        torch.set_num_threads(max(1, cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
    # A CPU's bf16 kernels are compiled for each shape. By default 1,024 are kept, and decoding fills 500 MB with them.
    for cache in "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY":
        os.environ.setdefault(cache, "256")
    os.environ.setdefault("HF_DEACTIVATE_ASYNC_LOAD", "1")  # threads that read weights ahead only raise the peak
    if Path("/sys/kernel/mm/transparent_hugepage").is_dir():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch's large tensors then fault in 2 MB at a time
    torch.backends.cuda.enable_cudnn_sdp(False)  # see attention.without_cudnn_attention
    if platform.libc_ver()[0] == "glibc":
        # glibc hands large blocks back to the kernel at once, so each step would fault all its tensors in again.
        m_trim_threshold, m_mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(m_mmap_threshold, 32 * 2**20)
        libc.mallopt(m_trim_threshold, 2**31 - 1)


def release_memory() -> None:
    """Hand back what a model has left free."""
    gc.collect()
    trim_heap()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def trim_heap() -> None:
    """Hand the heap's free pages back to the system. After `tune_process`, glibc would keep them for good."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
