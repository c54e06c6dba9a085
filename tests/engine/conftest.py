import copy

import pytest

from tests.engine.tiny import TINY, make_model, make_tokenizer
from workflows.engine.engine import Engine
from workflows.engine.instances import LoadedModel, from_transformers
from workflows.engine.model.architectures import FusedNetwork, HFNetwork
from workflows.engine.paged_runner import PagedRunner


@pytest.fixture(scope="session")
def tokenizer():
    return make_tokenizer()


@pytest.fixture(scope="session")
def qwen(tokenizer):
    return make_model("qwen2", tokenizer)


@pytest.fixture
def start(tokenizer, qwen):
    """A backend on an engine of its own."""

    def start(model=qwen, pages=8192, fused=True):
        network = (FusedNetwork if fused else HFNetwork)(copy.deepcopy(model))
        loaded = LoadedModel(Engine(PagedRunner(network, pages)), from_transformers(qwen, tokenizer).tokenizer, 2048)
        return loaded.backend(TINY)

    return start


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, tokenizer, qwen):
    folder = tmp_path_factory.mktemp("tiny-qwen")
    qwen.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
