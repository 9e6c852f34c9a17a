"""Process-wide settings that make runs faster. Importing cxr_jax never applies them."""

import ctypes
import os
import platform
import sys

from cxr_jax.files import cache_folder

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Stops glibc from returning large blocks, which every step would then fault in afresh."""
    if platform.libc_ver()[0] == "glibc":
        for setting, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**31 - 1), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(setting, value)


def tune_process() -> None:
    """What the command line does at start-up: tunes the allocator, and caches compiled code."""
    keep_freed_memory()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # unused, and it announces itself
    settings = {
        "jax_compilation_cache_dir": str(cache_folder("compiled")),
        "jax_persistent_cache_min_compile_time_secs": 0.05,
    }
    for name, value in settings.items():
        if name.upper() not in os.environ:
            os.environ[name.upper()] = str(value)  # JAX reads these when it is imported
            if "jax" in sys.modules:
                sys.modules["jax"].config.update(name, value)
