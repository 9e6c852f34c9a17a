"""Process-wide settings that make runs faster. Importing cxr_jax never applies them."""

import contextlib
import ctypes
import functools
import gc
import mmap
import os
import platform
import sys
import threading
import time
from collections.abc import Iterator

from cxr_jax.files import cache_folder

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_SLACK_BYTES = 128 << 20


def _tend_heap(libc: ctypes.CDLL) -> None:
    """Bounds fragmentation, which would otherwise double or triple the memory in use.

    Memory grows only while a step is filling its buffers. Trimming then frees the holes that
    earlier steps left, and never the pages that the next step will reuse. A step that misses
    the last one's hole must fault its buffers in again, which huge pages make three times cheaper.
    """
    libc.sbrk.restype, libc.sbrk.argtypes = ctypes.c_size_t, [ctypes.c_ssize_t]
    libc.madvise.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
    start = end = libc.sbrk(0) // mmap.PAGESIZE * mmap.PAGESIZE
    statistics, limit = os.open("/proc/self/statm", os.O_RDONLY), 0

    def resident() -> int:
        return int(os.pread(statistics, 100, 0).split()[1]) * mmap.PAGESIZE

    while True:
        if libc.sbrk(0) != end:
            end = libc.sbrk(0)
            libc.madvise(start, max(end - start, 0), mmap.MADV_HUGEPAGE)
        if resident() > limit:
            libc.malloc_trim(0)
            limit = max(limit, resident() + _SLACK_BYTES)
        time.sleep(0.025)


@functools.cache
def keep_freed_memory() -> None:
    """Stops glibc from returning large blocks, which every step would then fault in afresh."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for setting, value in (
            (_M_MMAP_MAX, 0),
            (_M_TRIM_THRESHOLD, -1),
            (_M_ARENA_MAX, 1),
        ):
            libc.mallopt(setting, value)
        threading.Thread(target=_tend_heap, args=(libc,), daemon=True).start()


@contextlib.contextmanager
def starting_up() -> Iterator[None]:
    """Keeps the garbage collector off what this block imports and loads, now and later.

    All of that lives until the process ends, and searching it would take a tenth of a short command.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def tune_process() -> None:
    """What the command line does at start-up: tunes the allocator, and caches compiled code."""
    keep_freed_memory()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # unused, and it announces itself
    settings = {
        "jax_compilation_cache_dir": str(cache_folder("entries") / "compiled"),
        "jax_persistent_cache_min_compile_time_secs": 0.05,
    }
    for name, value in settings.items():
        if name.upper() not in os.environ:
            os.environ[name.upper()] = str(value)  # JAX reads these when it is imported
            if "jax" in sys.modules:
                sys.modules["jax"].config.update(name, value)
