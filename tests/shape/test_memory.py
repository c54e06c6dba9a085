import gc
import weakref

from workflows.shape import kinds
from workflows.shape.description import describe
from workflows.shape.kinds import shape_of
from workflows.shape.patterns import compiled


def test_large_schemas_leave_the_cache_sooner():
    shapes = [weakref.ref(shape_of({"type": "string", "title": f"{n}" + "x" * 60_000})) for n in range(100)]
    gc.collect()
    assert shapes[-1]() is not None and sum(one() is not None for one in shapes) * 60_000 <= kinds._KEPT_CHARACTERS


def test_few_large_patterns_are_kept():
    patterns = [weakref.ref(compiled(f"^{n}[a-z]{{1000}}")) for n in range(50)]
    gc.collect()
    assert 0 < sum(one() is not None for one in patterns) <= 8


def test_using_a_shape_again_does_not_make_it_grow():
    item = {"anyOf": [{"$ref": "#/$defs/n"}, {"type": "integer"}, {"type": "number"}]}
    shape = shape_of({"type": "array", "x-verbatim": True, "items": item, "$defs": {"n": {"type": "string"}}})

    def objects_after(uses):
        for _ in range(uses):
            describe(shape)
            shape.validate(["3"], "It is 3.")
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(5)
    assert objects_after(1000) - before < 500
