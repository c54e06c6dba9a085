import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch

from workflows.engine.config import ModelConfig
from workflows.engine.instances import load


def native_threads():
    return {one.id for one in psutil.Process().threads()} - {one.native_id for one in threading.enumerate()}


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU OpenMP slows down for idle workers")
def test_a_thread_that_has_loaded_a_model_keeps_no_workers(model_folder, tmp_path, request):
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    config = ModelConfig(source=str(shutil.copytree(model_folder, tmp_path / "model")), device="cpu", cache_gb=0.01)

    def compute_and_load():
        torch.set_num_threads(3)
        torch.ones(2).sum()
        before = native_threads()
        torch.ones(10**6).exp()
        workers = native_threads() - before
        load(config)
        return workers, torch.get_num_threads()

    with ThreadPoolExecutor(1) as pool:
        workers, setting = pool.submit(compute_and_load).result()
        assert len(workers) == 2
        assert not workers & native_threads()
    assert setting == 3
