import itertools
import json

import pytest

from tests.extract.scripts import scored
from workflows.extract import UsageError, extract
from workflows.extract.prompting.examples import ExampleSearch
from workflows.llm import ScriptedLLM
from workflows.llm.taggers.crf import Tagger, labelled

SCHEMA = "city:verbatim, road:verbatim"
EXAMPLES = [
    {"text": f"请寄到{city}市{road}路{number}号", "expected": {"road": f"{road}路", "city": f"{city}市"}}
    for number, (city, road) in enumerate(
        itertools.product(["成都", "岳阳", "乌鲁木齐", "南宁", "大连", "苏州"] * 4, ["人民", "解放东", "建设", "长江"])
    )
]


def prompt_for(text, examples, **options):
    llm = ScriptedLLM(['{"city": null, "road": null}'], **options)
    extract(text, SCHEMA, llm=llm, examples=examples)
    return llm.requests[0].messages, llm.backend.model


def test_a_few_examples_are_shown_whole_in_the_schemas_order():
    messages, _ = prompt_for("寄到西安市", EXAMPLES[:2])
    assert [message.role for message in messages] == ["system", *["user", "assistant"] * 2, "user"]
    assert messages[2].content == '{"city": "成都市", "road": "人民路"}'
    assert messages[-1].content == "寄到西安市"


def test_many_examples_share_a_prefix_and_end_with_the_nearest():
    one, model = prompt_for("寄到苏州市长江路", EXAMPLES, context_window=4000)
    other, _ = prompt_for("寄到大连市建设路", EXAMPLES, context_window=4000)
    assert one[:9] == other[:9]
    assert "苏州市长江路" in one[-3].content
    assert "大连市建设路" in other[-3].content
    assert sum(model.count(message.content) for message in one) < 2000


def test_guesses_are_shown_but_only_the_model_answers():
    messages, _ = prompt_for("请寄到西安市雁塔路7号", EXAMPLES)
    assert messages[-1].content.endswith('{"city": "西安市", "road": "雁塔路"}')


def test_a_quote_unlike_the_examples_is_less_sure():
    reply = scored({"city": "西安市", "road": "寄到"}, city=0.8, road=0.8)
    result = extract("请寄到西安市雁塔路7号", SCHEMA, llm=ScriptedLLM([reply]), examples=EXAMPLES)
    assert result.confidence["/road"] == 0.2
    assert result.confidence["/city"] > 0.7


def test_an_example_is_guessed_by_a_tagger_that_has_not_seen_it():
    plain = [labelled(f"a note about item {index}", {"number": str(index)}) for index in range(20)]
    tagger = Tagger([labelled("ping zork pong", {"secret": "zork"}), *plain])
    assert tagger.guess("ping zork pong") == {"/secret": "zork"}
    assert "/secret" not in tagger.guess_example(0)


def test_the_search_covers_all_of_a_text_before_it_repeats_itself():
    search = ExampleSearch(["red apple pie", "red apple tart", "kettle", "other words"])
    assert set(search.nearest("red apple and a kettle", 2)) == {0, 2}
    assert search.nearest("nothing alike", 2) == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"text": "成都市"}, "line 2, is not an example"),
        ({"text": "成都市", "expected": {"citty": "成都市"}}, "line 2, .*citty"),
        ({"text": "成都市", "expected": {"city": ["成都市"]}}, "line 2, does not fit"),
    ],
)
def test_a_bad_example_is_named_by_its_line(line, message, tmp_path):
    file = tmp_path / "examples.jsonl"
    file.write_text(f"{json.dumps(EXAMPLES[0])}\n{json.dumps(line)}\n")
    with pytest.raises(UsageError, match=message):
        prompt_for("成都市", file)


def test_the_tagger_doubts_a_null_where_the_text_looks_as_if_it_had_the_value():
    tagger = Tagger([labelled(f"a note about item {index}", {"numbers": [str(index)]}) for index in range(20)])
    with_one, without = (tagger.absence(text, ["/numbers", "/other"]) for text in ("about item 77", "a note about"))
    assert with_one["/numbers"] < 0.5 < without["/numbers"]
    assert "/other" not in without
