"""LlamaIndex's Settings.llm stands in for a model that is not named, but only if no text can leave through it."""

import pytest
from llama_index.core import Settings
from llama_index.core.llms import MockLLM

from workflows.extract import extract
from workflows.llm import ScriptedLLM, default


class Cloud(MockLLM):
    pass


@pytest.fixture(autouse=True)
def no_named_model(monkeypatch):
    monkeypatch.delenv("TENON_MODEL", raising=False)
    default._warn_once.cache_clear()


def test_a_model_in_this_process_is_used_unless_another_is_named(monkeypatch):
    monkeypatch.setattr(Settings, "_llm", ScriptedLLM(['{"city": "Oslo"}']))
    assert extract("Oslo or Rome", "city", llm=ScriptedLLM(['{"city": "Rome"}'])).value == {"city": "Rome"}
    assert extract("Oslo or Rome", "city").value == {"city": "Oslo"}
    monkeypatch.setenv("TENON_MODEL", "small")
    assert default.default_llm() == "small"


@pytest.mark.parametrize(("llm", "warnings"), [(Cloud(), 1), (MockLLM(), 0), (None, 0)])
def test_any_other_is_passed_over_with_one_warning(llm, warnings, monkeypatch, caplog):
    monkeypatch.setattr(Settings, "_llm", llm)
    assert [default.default_llm(), default.default_llm()] == ["auto", "auto"]
    assert caplog.text.count("Settings.llm (Cloud) is not used") == warnings
