import pytest

from tests.engine.tiny import make_model, make_tokenizer
from tests.learn.toy import EXAMPLES, SCHEMA
from workflows.learn import learn


@pytest.fixture(scope="session")
def tokenizer():
    return make_tokenizer()


@pytest.fixture(scope="session")
def base(tmp_path_factory, tokenizer):
    folder = tmp_path_factory.mktemp("tiny-base")
    make_model("qwen2", tokenizer).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def report(tmp_path_factory, base):
    return learn(EXAMPLES, SCHEMA, llm=base, out=tmp_path_factory.mktemp("learnt") / "toy", epochs=14, hold_back=0.25)
