"""torch's worker threads on a CPU."""

import ctypes
import sys

import torch

_OMP_PAUSE_SOFT = 1


def release_workers() -> None:
    """End the workers that the calling thread has just computed with. They start again when it next needs them.

    Each thread that has computed keeps a worker for every core. Once there are more workers than cores, GNU OpenMP lets
    them all sleep between operations, and the engine takes up to twice as long.
    """
    # A forked process may run torch on one thread, and would wait for ever for its parent's workers.
    if sys.platform != "linux" or torch.get_num_threads() == 1:
        return
    if pause := getattr(ctypes.CDLL(torch._C.__file__), "omp_pause_resource_all", None):
        pause(_OMP_PAUSE_SOFT)
