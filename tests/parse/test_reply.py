import json
from typing import Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field

from workflows.parse import ReplyError, parse_reply
from workflows.schemas import Verbatim


class Pet(BaseModel):
    name: str
    age: int


class Loose(BaseModel):
    title: str | None = None
    colour: str | None = None


class Tree(BaseModel):
    name: str
    parts: list["Tree"] = []


REX = '{"name": "Rex", "age": 3}'


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{REX}\n```",
        f"```json\n{REX}",
        f"See [1] and {{this}}: {REX}. It's done {{ really.",
        f'Form: {{"name": <string>, "age": <int>}}\nFilled: {REX}',
        f'{REX}\nI followed {{"name": ..., "age": ...}}.',
        f'Draft: {{"name": "Rex", "age": "three"}}\nFixed: {REX}',
        f'{REX}\nNotes: {{"checked": true}}',
        f'<think>{{"name": "Max", "age": 1}}</think>{REX}',
        f'maybe {{"name": "Max", "age": 1}}\n</think>\n{REX}',
        f"I left out the `<think>` tag. {REX}",
        f"{REX}}}",
        f"""It opens with "{{", not '['. {REX}""",
        json.dumps(f"```json\n{REX}\n```"),
        '{＂name＂: "Rex"/* a dog */, "age": 3}',
        f"[{REX}]",
        f"{{{REX}}}",
        f"The interval [0, 1) is no list.\n{REX}\n2024",
        json.dumps(json.dumps(REX)),
        f"Result: {json.dumps(REX)}.",
        "{name: 'Rex', age: +3,}",
        '{"name": "Rex" # a dog\n "age": 3}',
        "｛“name”：“Rex”，‘age’：3｝",
        '{\r\n\t"name": "Rex", /* } */\r\n\t"age": 3 // }\r\n}',
    ],
)
def test_the_value_is_found(reply):
    parsed = parse_reply(reply, Pet)
    assert (parsed.value, parsed.data, parsed.repaired) == (Pet(name="Rex", age=3), json.loads(REX), True)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('"he said "hi", then left"', 'he said "hi", then left'),
        ('"say "hi""', 'say "hi"'),
        ('"他说"好"了"', '他说"好"了'),
        ('"a 5" nail"', 'a 5" nail'),
        ("'it's the dogs' bowl'", "it's the dogs' bowl"),
        ("“他说“好””", "他说“好”"),
        (r'"D:\data\logs"', r"D:\data\logs"),
        (r"'it\'s'", "it's"),
    ],
)
def test_strings_that_can_mean_one_thing(written, meant):
    assert parse_reply(f'{{"name": {written}, "age": 3}}', Pet).value.name == meant


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (" \n", "empty"),
        ("No pet.", "no JSON"),
        (f'{REX}\nSorry: {{"name": "Rex", "age":', "cut off"),
        (f"{REX}<think>or", "cut off"),
        (f'{REX}\nSorry: {{"name": "Rex", "age": "old"}}', "two different"),
        (f'{REX}\nSorry: {{"name": "Rex", "age": NaN}}', "two different"),
        ('{"name": "Rex" or "Max", "age": 3}', "unclear"),
        ('{"name": "Rex, "age": 3}', "unclear"),
        ('{"name": "use "//" here",\n"age": 3}', "unclear"),
        ('{"age": 3, "name": "a "}" sign"}', "pair up"),
        (r'{"name": "C:\data\new", "age": 3}', "escape"),
        (r'{"name": "\ud83d", "age": 3}', "surrogate"),
        ('{"name": "Rex", "age": 1,000}', "key was expected"),
        ('{"name": "Rex", "age": 007}', "broken"),
        ('{"name": "Rex", "age": 1e999}', "too large"),
        ('{"name": "Rex", "age": 1, "age": true}', "two different values"),
        ('{"name": "Rex", "age": ' + "9" * 5000 + "}", "digits"),
        ("[" * 100 + "]" * 100, "64 levels"),
        ("[" * 100_000, "64 levels"),
        (" " * 1_000_001, "limit is 1,000,000"),
        ('{"a": 1} ' * 1001, "1,000 separate"),
    ],
    ids=lambda value: value[:40],
)
def test_a_guess_is_refused(reply, reason):
    with pytest.raises(ReplyError, match=reason):
        parse_reply(reply, Pet)


@pytest.mark.parametrize(
    "reply",
    [
        '{"name": bike, "parts": [{"name": "frame"}]}',
        '{name: bike, parts: [{"name": "frame"}], more',
        '"name": "bike", "parts": [{"name": "frame"}]}',
        '{"name": "bike"}, "parts": []}',
        '{"name": "bike: 5": }", "parts": [{"name": "frame"}]}',
        '[{"name": "bike"}, ...]',
    ],
)
def test_a_part_of_a_broken_value_is_no_answer(reply):
    with pytest.raises(ReplyError):
        parse_reply(reply, Tree)


@pytest.mark.parametrize(
    ("reply", "schema", "value"),
    [
        ("42", int, 42),
        ("<think>41?</think>42", int, 42),
        ("It is:\n```\n-4.5\n```", float, -4.5),
        ("True", bool, True),
        ("null", Pet | None, None),
        ('"{\\"a\\": 1}"', str, '{"a": 1}'),
        ("low", Literal["low", "high"], "low"),
        ("As [1] shows:\n[4, 5]", list[int], [4, 5]),
        ("Numbers: [7]", list[int], [7]),
        ("None, so the answer is [].", list[int], []),
        ('- [ ] check\n- type string[]\n["a"]', list[str], ["a"]),
        ("Here:\n{'a': [1, None]}\n3", None, {"a": [1, None]}),
        ('"text"', None, "text"),
        ("{}", None, {}),
        ('ok {"name": "Li", "age": null}', "name, age:int", {"name": "Li", "age": None}),
        ("{}", Loose, Loose()),
    ],
)
def test_every_kind_of_schema(reply, schema, value):
    assert parse_reply(reply, schema).value == value


@pytest.mark.parametrize(
    ("reply", "schema"),
    [
        ("Between 3 and 4", int),
        ("1\n2", int),
        ("No numbers, see [2] for why.", list[int]),
        ("[1, 2, oops, [3]]", list[int]),
        ('["a" "b"]', list[str]),
        ("[1]\n[true]", None),
        ('{"error": "no idea"}', Loose),
        ('[{"error": "no idea"}]', list[Loose]),
        (json.dumps(Loose.model_json_schema()), Loose),
        ('{"title": "Loose", "properties": {"colour": "red"}}', Loose),
        ("I would write {} but cannot tell.", Loose),
    ],
)
def test_junk_does_not_pass_a_lenient_schema(reply, schema):
    with pytest.raises(ReplyError):
        parse_reply(reply, schema)


def test_a_field_may_be_given_by_name_in_place_of_its_alias():
    class Aliased(BaseModel):
        model_config = ConfigDict(populate_by_name=True)
        colour: str | None = Field(None, alias="颜色")

    assert parse_reply('{"colour": "red"}', Aliased).value.colour == "red"


def test_clean_json_is_not_repaired():
    assert not parse_reply(f"\n{REX}\n", Pet).repaired
    assert not parse_reply(r'{"name": "\ud83d\udc15", "age": 3}', Pet).repaired


def test_one_failed_candidate_comes_back_with_its_errors():
    with pytest.raises(ReplyError) as caught:
        parse_reply('Per {"source": 1}:\n{"name": "Rex", "age": "old",}', Pet)
    assert caught.value.data == {"name": "Rex", "age": "old"}
    assert [error.pointer for error in caught.value.errors] == ["/age"]
    with pytest.raises(ReplyError) as caught:
        parse_reply('{"name": "Rex"} {"name": "Max"}', Pet)
    assert caught.value.data is None


def test_verbatim_fields_are_checked_against_a_source():
    class Place(BaseModel):
        city: Verbatim

    assert parse_reply('{"city": "成都"}', Place, source="我在成都").value.city == "成都"
    with pytest.raises(ReplyError, match=r"/city.*not in the text"):
        parse_reply('{"city": "北京"}', Place, source="我在成都")


def test_the_deepest_value_validates_against_a_recursive_schema():
    schema = {"anyOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#"}}]}
    assert parse_reply("[" * 64 + "]" * 64, schema).value
