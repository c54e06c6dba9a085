"""A Ray cluster on this machine that listens only on loopback and contacts nothing else, for tests and benchmarks."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system, this is what keeps a node on loopback.
    "RAY_worker_niceness": "0",  # By default, any other busy process starves the workers.
    "RAY_worker_register_timeout_seconds": "600",  # On a busy machine, Ray would start new workers for ever.
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
}


@contextmanager
def local_ray(cpus: int) -> Iterator[None]:
    with mock.patch.dict(os.environ, _ENVIRONMENT, PYTHONPATH=os.pathsep.join(sys.path)):
        import ray

        with (
            tempfile.TemporaryDirectory(prefix="ray") as folder,
            mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # Ray may be imported already.
            # Ray starts this process even with the dashboard and usage statistics off, and it asks the metadata
            # addresses of three clouds which of them it runs in. Finding a TPU would ask Google's too.
            mock.patch("ray._private.node.Node.start_api_server"),
            mock.patch("ray._private.node.Node.start_monitor"),  # One machine needs no autoscaler.
            mock.patch("ray._private.accelerators.get_all_accelerator_resource_names", set),
        ):
            ray.init("local", num_cpus=cpus, include_dashboard=False, object_store_memory=200_000_000, _temp_dir=folder)
            try:
                yield
            finally:
                ray.shutdown()
