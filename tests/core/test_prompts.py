import pytest

from workflows.core.errors import UsageError
from workflows.core.prompts import Prompts, language_of
from workflows.core.settings import RESOURCES


@pytest.mark.parametrize(
    ("text", "language"),
    [("My flight to 成都 was late again", "en"), ("我的 iPhone 15 Pro 屏幕碎了", "zh"), ("12345", "en")],
)
def test_language(text, language):
    assert language_of(text) == language


def test_every_prompt_is_in_both_languages():
    english, chinese = ({file.name for file in (RESOURCES / "prompts" / one).iterdir()} for one in ("en", "zh"))
    assert english == chinese


def test_a_users_folder_replaces_single_prompts_and_values_stay_text(tmp_path):
    (tmp_path / "extract_input.txt").write_text("Read: {{ text }}")
    assert Prompts(tmp_path).render("extract_input", "zh", text="{{ 1 + 1 }} {x}") == "Read: {{ 1 + 1 }} {x}"
    assert "- bad" in Prompts(tmp_path).render("extract_correction", "en", errors=["bad"])


def test_a_broken_folder_says_why(tmp_path):
    with pytest.raises(UsageError, match="holds no prompt"):
        Prompts(tmp_path)
    (tmp_path / "extract_input.txt").write_text("{{ txt }}")
    with pytest.raises(UsageError, match=r"'txt' is undefined.*It can use: text"):
        Prompts(tmp_path).render("extract_input", "en", text="a")
