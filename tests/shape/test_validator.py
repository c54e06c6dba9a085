import asyncio
import json
import subprocess
import sys
import threading
from typing import Literal

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, field_validator

from workflows.core.errors import FieldWarning, ReplyError, SchemaError
from workflows.engine.grammar.values import value_grammar
from workflows.errors import WorkflowTimeoutError
from workflows.extract import ExtractionError, StructuredOutputWorkflow, extract
from workflows.extract.chunks.merging import part_shape
from workflows.llm import ScriptedLLM
from workflows.shape import patterns
from workflows.shape.deadline import check_deadline, run_cancellable
from workflows.shape.description import describe
from workflows.shape.kinds import shape_of
from workflows.shape.validator import Validation

NODE = {"$ref": "#/$defs/n"}
SLOW, UNMATCHED = "^(a|aa)+$", "a" * 80 + "!"


def errors(schema, data, source=None):
    try:
        shape_of(schema).validate(data, source)
    except ReplyError as error:
        return [str(one) for one in error.errors]
    return []


def chain(leaf, depth=40):
    return {"a": chain(leaf, depth - 1), "op": "not"} if depth else leaf


def operator(name):
    return {"type": "object", "properties": {"a": NODE, "op": {"const": name}}, "required": ["a", "op"]}


WORD = {"type": "string", "x-verbatim": True}
OPERATORS = [*map(operator, ("and", "or", "not"))]
EITHER = {"type": ["object", "string"]}
BELOW = {"properties": {"a": NODE, "op": True}}


@pytest.mark.parametrize(
    "node",
    [
        {"anyOf": [*OPERATORS, WORD]},
        {"oneOf": [*OPERATORS, WORD]},
        {"anyOf": [BELOW | {"type": "object"}, BELOW | {"type": "object", "title": "again"}, WORD]},
        {"allOf": [BELOW, BELOW, BELOW], **EITHER},
        {"if": BELOW, "then": BELOW, "else": BELOW, **EITHER},
        {"not": {"not": BELOW}, **BELOW, **EITHER},
        {"anyOf": [*OPERATORS, WORD], "unevaluatedProperties": False},
    ],
)
def test_a_recursive_schema_is_checked_at_any_depth(node):
    schema = {"$defs": {"n": node}, **NODE}
    assert extract("x", schema, llm=ScriptedLLM([json.dumps(chain("x"))])).value == chain("x")
    assert value_grammar(shape_of(schema), "x")
    with pytest.raises(ExtractionError) as caught:
        extract("x", schema, llm=ScriptedLLM([json.dumps(chain(1))] * 2), max_attempts=2)
    assert len(caught.value.attempts[0].errors) < 100


class And(BaseModel):
    a: "Filter"
    op: Literal["and"]


class Or(BaseModel):
    a: "Filter"
    op: Literal["or"]


class Not(BaseModel):
    a: "Filter"
    op: Literal["not"]

    @field_validator("a")
    @classmethod
    def doubt(cls, value):
        if value == "odd":
            raise FieldWarning("", "is odd")
        return value


Filter = And | Or | Not | str


@pytest.mark.parametrize("leaf", ["x", "odd"])
def test_a_recursive_pydantic_union_is_checked_at_any_depth(leaf):
    result = extract("x", Not, llm=ScriptedLLM([json.dumps(chain(leaf))]))
    assert result.value.model_dump() == chain(leaf) and isinstance(result.value.a.a, Not)
    assert [str(one) for one in result.review_reasons] == (["/a" * 40 + ": is odd"] if leaf == "odd" else [])
    assert "/a" * 40 + ": Input should be a valid string" in errors(Not, chain(1))


def doubling(level):
    levels = {f"d{n}": level({"$ref": f"#/$defs/d{n + 1}"}) for n in range(40)}
    return {"$ref": "#/$defs/d0", "$defs": levels | {"d40": {"type": "integer"}}}


@pytest.mark.parametrize(
    "level",
    [
        lambda ref: {"allOf": [ref, ref]},
        lambda ref: {"anyOf": [ref, ref]},
        lambda ref: {"anyOf": [ref | {"title": "a"}, ref | {"title": "b"}], "unevaluatedProperties": False},
    ],
)
def test_references_that_fan_out_are_followed_once(level):
    shape = shape_of(doubling(level))
    assert describe(shape).type == "integer" and value_grammar(shape)
    assert not errors(shape, 1) and errors(shape, {"a": 1})


@pytest.mark.parametrize(
    ("walk", "level"),
    [
        (describe, lambda ref: {"prefixItems": [ref, ref]}),
        (part_shape, lambda ref: {"properties": {"a": ref, "b": ref}}),
        (lambda shape: shape.reply_schema, lambda ref: {"prefixItems": [ref, ref], "x-verbatim": True}),
        (describe, lambda ref: {"anyOf": [ref | {ref["$ref"]: 1}, ref]}),
    ],
)
def test_a_schema_that_cannot_be_written_out_is_refused(walk, level):
    with pytest.raises(SchemaError, match="too many ways"):
        walk(shape_of(doubling(level)))


def test_unique_items_are_not_compared_in_pairs():
    items = [{"id": n} for n in range(50_000)]
    assert not errors({"uniqueItems": True}, [*items, 1, True, "1"])
    assert errors({"uniqueItems": True}, [*items, {"id": 7.0}]) == ["the value has non-unique elements"]


@pytest.mark.parametrize(
    "schema",
    [
        {"additionalProperties": {"pattern": SLOW}},
        {"additionalProperties": {"not": {"pattern": SLOW}}},
        {"propertyNames": {"pattern": SLOW}},
        {"patternProperties": {SLOW: {}}},
        {"additionalProperties": False, "patternProperties": {SLOW: {}}},
        {"unevaluatedProperties": False, "allOf": [{"patternProperties": {SLOW: {}}}]},
        {"additionalProperties": {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": SLOW}},
        {"additionalProperties": {"pattern": "(?R)|a"}},
    ],
)
def test_every_pattern_is_timed(schema, monkeypatch):
    monkeypatch.setattr(patterns, "PATTERN_SECONDS", 0.05)
    assert any("took more than" in one for one in errors(schema, {UNMATCHED: UNMATCHED}))


def test_a_validation_has_a_time_limit_of_its_own():
    with pytest.raises(ReplyError, match="took more than"):
        Validation(shape_of({"items": {"type": "integer"}}).validator, seconds=0.001).errors(list(range(100_000)))


async def test_the_timeout_stops_a_slow_validation():
    schema = {"items": {"allOf": [{"minimum": -n} for n in range(2000)]}}
    workflow = StructuredOutputWorkflow(schema, llm=ScriptedLLM([json.dumps([1] * 20_000)]), timeout=1, max_attempts=1)
    with pytest.raises(WorkflowTimeoutError):
        await workflow.run(text="x")


async def test_slow_work_leaves_the_loop_and_ends_with_its_task():
    moved, ended = threading.Event(), threading.Event()

    def work():
        if threading.current_thread() is not threading.main_thread():
            moved.set()
        try:
            while True:
                check_deadline()
        finally:
            if moved.is_set():
                ended.set()

    task = asyncio.create_task(run_cancellable(work))
    assert await asyncio.to_thread(moved.wait, 60)
    task.cancel()
    assert await asyncio.to_thread(ended.wait, 60)


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        ("iri", "https://例子.测试/路径?q=\ue000#片", ["路径", "http://a/\ue000", "http://a b", "http://a\n"]),
        ("iri-reference", "../路径", ["\\路径"]),
        ("uri", "https://a.example/b", ["https://例子.测试"]),
        ("regex", "^a+$", ["(", "a{99999999999}", "(" * 1000, "a" * 3000]),
        ("email", "a@b.example", ["a@", "a@b..c"]),
        ("date-time", "2024-02-29T10:00:00Z", ["2024-02-29"]),
        ("hostname", "a.example", ["a..b"]),
        ("idn-hostname", "例子.测试", ["a..b"]),
        ("duration", "P1D", ["1D", "P1e999999999D"]),
        ("json-pointer", "/a", ["a"]),
        ("uri-template", "/a/{b}", ["/a/{b", "/{a}" * 1000]),
    ],
)
def test_formats(name, valid, invalid):
    assert not errors({"format": name}, valid) and all(errors({"format": name}, one) for one in invalid)


def test_the_slow_iri_parser_is_not_imported():
    code = "shape_of({'format': 'iri'}).validate('a:b'); assert not {'rfc3987_syntax', 'lark'} & set(sys.modules)"
    subprocess.run(
        [sys.executable, "-c", f"import sys; from workflows.shape.kinds import shape_of; {code}"], check=True
    )


def test_references_follow_inner_ids_and_dynamic_anchors():
    tree = {"$id": "urn:tree", "$dynamicAnchor": "n", "additionalProperties": {"$dynamicRef": "#n"}}
    small = {"$id": "urn:small", "$dynamicAnchor": "n", "$ref": "urn:tree", "maxProperties": 1}
    schema = {
        "$id": "urn:root",
        "allOf": [{"$ref": "urn:tree"}, {"$ref": "urn:small"}],
        "$defs": {"t": tree, "s": small},
    }
    assert not errors(schema, {"a": {"b": {}}})
    assert errors(schema, {"a": {"b": {}, "c": {}}}) == ["/a: {'b': {}, 'c': {}} has too many properties"]


KEYS = st.sampled_from(["a", "b", "ab"])
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 1.0, "a", "b"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=6,
)
ONE = "additionalProperties unevaluatedProperties unevaluatedItems items contains propertyNames not if then else"
LEAVES = [True, False, {"type": "integer"}, {"required": ["a"]}, {"uniqueItems": True}, {"pattern": "^a"}, {"const": 1}]
SCHEMAS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.lists(
        st.tuples(st.sampled_from(ONE.split()), inner)
        | st.tuples(st.sampled_from(["allOf", "anyOf", "oneOf", "prefixItems"]), st.lists(inner, min_size=1))
        | st.tuples(
            st.sampled_from(["properties", "patternProperties", "dependentSchemas"]), st.dictionaries(KEYS, inner)
        ),
        max_size=3,
    ).map(dict),
    max_leaves=8,
)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(SCHEMAS, st.lists(VALUES, min_size=5, max_size=5))
def test_validation_agrees_with_the_library(inner, values):
    schema = {"$defs": {"n": inner}, **NODE}
    library = jsonschema.Draft202012Validator(schema)
    assert [not errors(schema, value) for value in values] == [library.is_valid(value) for value in values]
