"""What a schema was before a release extended `Invoice`. Learnt models, checkpoints and review items name that one."""

import copy

from workflows.shape.equals.equations import CASH_ROUNDING, EQUALS
from workflows.shape.outline import Node, subschemas

# For Invoice and for LineItem: the fields that each had, and those that it has gained.
_EXTENDED = (
    ({"number", "seller", "buyer", "items", "subtotal", "total"}, ("seller_tax_id", "buyer_tax_id")),
    ({"description", "quantity", "unit_price", "amount"}, ("tax_rate", "tax")),
)


def earlier_schema(json_schema: Node) -> Node:
    """`Invoice`, or a schema that is built on it, without its tax ids, its lines' taxes and its equations."""
    earlier = copy.deepcopy(json_schema)
    for node in subschemas(earlier):
        fields = node.get("properties", {})
        for had, gained in _EXTENDED:
            if fields.keys() >= {*had, *gained} and set(gained).isdisjoint(node.get("required", ())):
                _take_back(fields, had, gained)
    return earlier


def _take_back(fields: Node, had: set[str], gained: tuple[str, ...]) -> None:
    for name in gained:
        del fields[name]
    for name in had:
        for node in subschemas(fields[name]):
            node.pop(EQUALS, None)
            node.pop(CASH_ROUNDING, None)
