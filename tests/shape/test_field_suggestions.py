from argparse import Namespace

import pytest

from workflows.cli.shared.flags import schema_from
from workflows.shape.field_list import suggestions_for


@pytest.mark.parametrize(
    ("entry", "meant"),
    [
        ("amount float", "amount:float"),
        ("name=verbatim", "name:verbatim"),
        ("due date = date", "due date:date"),
        ("unit price quoted[decimal]", "unit price:quoted[decimal]"),
        ("金额（float）", "金额:float"),
        ("state open|closed", "state:open|closed"),
        ("tags list[int]", "tags:list[int]"),
    ],
)
def test_a_type_without_its_colon_gets_a_suggestion(entry, meant):
    assert [(one.entry, one.meant) for one in suggestions_for(f"id:int, {entry}")] == [(entry, meant)]


def test_ordinary_names_get_none():
    assert suggestions_for("due date, phone number, first name, float, price (USD), amount float:str") == []


def test_a_command_warns_and_keeps_the_name(caplog):
    assert list(schema_from(Namespace(fields="amount float"))["properties"]) == ["amount float"]
    assert 'Did you mean "amount:float"?' in caplog.text
