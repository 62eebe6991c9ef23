"""Keeps a process's memory close to what its tensors need."""

import ctypes
import gc
import math
import mmap
from contextlib import suppress

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LIBC = ctypes.CDLL(None)


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def return_freed_memory() -> None:
    """glibc keeps freed blocks, and buffers of ever new sizes would pile up beside them."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)


def map_large_blocks_apart() -> None:
    """Has glibc give each large block its own pages. In its heap they leave gaps that grow with every pass."""
    _set_thresholds(8, 64)


def keep_freed_blocks() -> None:
    """Or each layer would get its temporary tensors from the kernel, page by page."""
    _set_thresholds(32, 64)


def _set_thresholds(own_pages_from_mib: int, most_free_mib: int) -> None:
    if set_option := getattr(_LIBC, "mallopt", None):
        set_option(_M_MMAP_THRESHOLD, own_pages_from_mib * 1024**2)
        set_option(_M_TRIM_THRESHOLD, most_free_mib * 1024**2)


def rounded_up(number: int, unit: int) -> int:
    return number + -number % unit


def drop_pages(tensor: torch.Tensor) -> None:
    """Its values are lost. Freeing a tensor that lies in a mapped checkpoint would free nothing."""
    start, size = tensor.data_ptr(), mmap.PAGESIZE
    first, end = rounded_up(start, size), (start + tensor.nbytes) // size * size
    if tensor.is_cpu and tensor.is_contiguous() and first < end:
        _LIBC.madvise(ctypes.c_void_p(first), ctypes.c_size_t(end - first), mmap.MADV_DONTNEED)


def untouched_zeros(like: torch.Tensor, *shape: int) -> torch.Tensor:
    """On a CPU, pages that take up memory only once they are written."""
    if not like.is_cpu:
        return like.new_zeros(shape)
    pages = mmap.mmap(-1, math.prod(shape) * like.element_size(), flags=mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # where there are no huge pages
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return torch.frombuffer(pages, dtype=like.dtype).view(shape)
