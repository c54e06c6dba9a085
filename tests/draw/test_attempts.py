"""A reply is compared only with one of its own kind."""

import re
import runpy
from pathlib import Path

import pytest

from tests.draw.runs import dumps, recorded
from workflows import Workflow, step
from workflows.events import StartEvent, StopEvent
from workflows.extract import StructuredOutputWorkflow, ValidationFailedEvent
from workflows.llm import ScriptedLLM, generate
from workflows.render import banner, verdicts, words
from workflows.render.attempts import attempts_of, attempts_of_error
from workflows.render.marks import changes
from workflows.runs import last_run

ROOT = Path(__file__).parents[2]


def edits(reply):
    return [text for kind, text in changes(reply.before, reply.text) if kind != "same"]


def test_a_step_that_edits_the_reply_adds_no_change():
    workflow = runpy.run_path(ROOT / "examples/own_workflow.py")["ComplaintWorkflow"]
    replies = [dumps({"order_id": id, "problem": "Ask ada@example.com"}) for id in ("7", "1042")]
    _, second = attempts_of(recorded(workflow(ScriptedLLM(replies)), text="Order 1042 is broken."))
    assert (edits(second.replies[0]), second.editor) == (["7", "1042"], "redact")


def test_a_step_that_edits_and_checks_has_the_models_own_replies_compared():
    llm = ScriptedLLM(["no, ada", "yes, ada"])

    class Shouting(Workflow):
        @step
        async def ask(self, ev: StartEvent | ValidationFailedEvent) -> StopEvent | ValidationFailedEvent:
            text = (await generate([{"role": "user", "content": "Well?"}], llm=llm)).text.upper()
            failed = ValidationFailedEvent(invalid_text=text, error_message="Say yes.", source_text="")
            return StopEvent(result=text) if "YES" in text else failed

    assert edits(attempts_of(recorded(Shouting()))[1].replies[0]) == ["no", "yes"]


def long_document(floors, **options):
    """`floors` has the replies to each part that names an animal, in turn."""

    def reply(messages):
        animal = next((name for name in floors if any(name in one.content for one in messages)), None)
        return dumps({"floor": floors[animal].pop(0) if animal else None})

    text = "".join(f"{'Nothing here. ' * 200}A {animal}. " for animal in floors)
    return recorded(
        StructuredOutputWorkflow("floor:int", llm=ScriptedLLM(reply, context_window=1000), **options),
        text=text + "The end. " * 50,
    )


def test_a_part_is_compared_with_the_same_part():
    first, second, third = attempts_of(long_document({"zebra": ["top", 3], "koala": ["low", "lower", 3]}))
    [zebra] = first.replies
    assert (zebra.before, zebra.rejected) == (None, ["/floor"])
    assert [edits(reply) for reply in second.replies] == [['"top"', "3"], ["low", "lower"]]
    assert second.replies[0].label == zebra.label != second.replies[1].label
    koala, merged = third.replies
    assert (edits(koala), koala.label) == (['"lower"', "3"], second.replies[1].label)
    assert (merged.text, merged.before) == ('{"floor": 3}', None)


def test_an_errors_attempts_on_different_parts_are_not_compared():
    long_document({"zebra": ["top", 3, 3], "koala": ["low", "lower", "lowest"]}, max_attempts=3)
    attempts = attempts_of_error(last_run().error.attempts, None)
    assert [one.replies[0].before for one in attempts] == [None, None, '{"floor": "lower"}']


@pytest.mark.parametrize("count", [300, 3000])
def test_far_apart_changes_in_a_long_list_are_the_only_ones(count):
    rows = [{"name": f"item {number}", "price": number % 7} for number in range(count)]
    before = dumps(rows)
    rows[1]["price"], rows[-1]["price"] = 88, 99
    found = [text for kind, text in changes(before, dumps(rows)) if kind != "same"]
    assert found == ["1", "88", str((count - 1) % 7), "99"]


def test_every_phrase_has_its_chinese_and_none_is_unused():
    files = [file for file in (ROOT / "workflows/render").rglob("*") if file.suffix in (".py", ".html")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    used = set(re.findall(r'\b(?:_|phrase)\(\s*"([^"]+)"', source))
    used |= {f"{{n}} {noun}" for noun in re.findall(r'\bcount\((?:[^"\n]+, )?"([a-z ]+)"\)', source)}
    used |= {words for table in (verdicts._CAUSES, verdicts._FAULTS, banner._TURN_ENDINGS) for words in table.values()}
    assert used | {words for _, words in verdicts._STATUSES.values()} == words.translations().keys()
