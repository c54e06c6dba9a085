import json

from hypothesis import given, settings
from hypothesis import strategies as st

from workflows.core import pointer
from workflows.core.cursor import Cursor

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(VALUES, st.sampled_from([None, 2]), st.booleans(), st.integers(1, 9))
def test_each_value_is_found_however_the_text_is_cut(value, indent, escape, size):
    text, cursor = json.dumps(value, indent=indent, ensure_ascii=escape), Cursor()
    found = [one for at in range(0, len(text), size) for one in cursor.feed(text[at : at + size])] + cursor.close()
    assert {place for place, _ in pointer.leaves(value)} <= {place for place, _, _ in found}
    assert all(json.loads(text[start:end]) == pointer.get(value, place) for place, start, end in found)
