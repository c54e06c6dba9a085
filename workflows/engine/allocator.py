"""The C allocator, from which torch takes its tensors on a CPU."""

import ctypes
import platform

_HEAP_BYTES = 2**26
_LARGEST_KEPT_BYTES = 2**25  # The most that glibc allows.
_M_TOP_PAD = -2
_M_MMAP_THRESHOLD = -3


def keep_freed_memory() -> None:
    """Have glibc keep the heaps that a pass has emptied. This holds for the whole process.

    Otherwise the next pass takes a page fault for each 4 KB of them, which in a virtual machine is a tenth of its time.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TOP_PAD, _HEAP_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BYTES)
