"""The review command's work, once its arguments are understood. Each function returns the exit code."""

import getpass
import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from workflows.batch.tables.columns import Columns
from workflows.cli.shared.command import FAILED, print_json, say
from workflows.cli.shared.flags import extraction_arguments, schema_from
from workflows.core import pointer
from workflows.core.errors import InputError, ReplyError, TenonError, UsageError, one_line
from workflows.core.objects import load_object
from workflows.core.privacy import private_opener
from workflows.documents.encoding import decode
from workflows.engine.config import load_catalog
from workflows.review.export import examples_of
from workflows.review.items import value_in
from workflows.review.reviewer import Reviewer
from workflows.review.text import item_lines, item_table
from workflows.runs.store import open_store
from workflows.runs.store.review import ReviewItem
from workflows.runs.text import brief, run_lines
from workflows.shape.kinds import shape_of

NAMES = {
    "extract": "workflows.extract:StructuredOutputWorkflow",
    "ask": "workflows.ask:AskWorkflow",
    "support": "workflows.support:support_agent",
}


def list_items(args: Namespace) -> int:
    items = _reviewer(args).items(settled=args.all, kind=args.kind, user=args.user)
    if args.json:
        for item in items:
            print_json(item.model_dump(exclude={"options"}))
    elif rows := item_table(items):
        print(rows)
    else:
        say("Nothing waits for review.")
    return 0


def show(args: Namespace) -> int:
    item = _reviewer(args).get(args.id)
    if args.json:
        print_json(item.model_dump(), indent=2)
    else:
        print(*item_lines(item), sep="\n")
    return 0


def accept(args: Namespace) -> int:
    reviewer, schema = _reviewer(args), schema_from(args)
    return _each(args.ids, lambda id: reviewer.accept(id, schema=schema))


def dismiss(args: Namespace) -> int:
    return _each(args.ids, _reviewer(args).dismiss)


def correct(args: Namespace) -> int:
    if args.value is None and not args.set:
        raise UsageError("Give the right value as JSON, or change one field with --set POINTER=VALUE.")
    reviewer = _reviewer(args)
    value = value_in(reviewer.get(args.id)) if args.value is None else _value(args.value)
    for place, new in args.set:
        try:
            value = pointer.put(value, place, _scalar(new, value, place))
        except (LookupError, TypeError, ValueError):
            raise InputError(f"The value has no {place} to set. Give the whole value as JSON.") from None
    overrule = [""] if args.overrule else []
    try:
        item = reviewer.correct(args.id, value, schema=schema_from(args), text=args.text, overrule=overrule)
    except ReplyError as error:
        raise InputError(f"That value is not valid, and nothing was changed: {error}") from None
    return _each([args.id], lambda _: item)


def answer(args: Namespace) -> int:
    reviewer = _reviewer(args)
    item = reviewer.get(args.id)
    value = item.payload.get("value", {}) if args.value is None else _value(args.value)
    for place, new in args.set:
        is_text = Columns(shape_of(item.options.get("schema"))).kind(place) == "string"
        value = {**value, place[1:]: new if is_text else _scalar(new, value, place)}
    try:
        answered = reviewer.answer(args.id, value)
    except ReplyError as error:
        raise InputError(f"That answer is not valid, and nothing was changed: {error}") from None
    return _each([args.id], lambda _: answered)


def retry(args: Namespace) -> int:
    if args.file and len(args.ids) > 1:
        raise UsageError("--file goes with one item.")
    reviewer = _reviewer(args)
    changes = extraction_arguments(args)

    def again(id: str) -> ReviewItem:
        model = args.model or os.environ.get("TENON_MODEL") or _model_of(reviewer.get(id))
        item = reviewer.retry(id, llm=model, file=args.file, encoding=args.encoding, **changes)
        if "value" in item.payload:
            print_json(item.payload["value"])
        return item

    return _each(args.ids, again)


def export(args: Namespace) -> int:
    store = open_store(args.store)
    lines, schemas, left_out, _ = examples_of(store, None, schema_from(args))
    text = "".join(pointer.to_json(line) + "\n" for line in lines)
    if args.out in (None, "-"):
        sys.stdout.write(text)
    elif lines:
        _write(Path(args.out), text, args.overwrite)
    unfit = f" Left out as not fitting the schema: {left_out:,}." if left_out else ""
    say(f"Examples exported: {len(lines):,}.{unfit}")
    if schemas > 1:
        say(f"warning: they are of {schemas} different schemas. Choose one with --schema or --fields.")
    if unchecked := sum(1 for _ in store.review.items(["retried"])):
        say(f"Retried, but not checked by a person: {unchecked:,}. Accept them to export them (see: list --all).")
    return 0


def replay(args: Namespace) -> int:
    from workflows.review.replaying import replay

    run = open_store(args.store).runs.load(args.id)
    workflow = load_object(args.workflow, NAMES, what="workflow") if args.workflow else None
    replayed = replay(run, workflow, **extraction_arguments(args))
    if args.json:
        departures = [asdict(departure) for departure in replayed.departures]
        print_json({"departures": departures, "status": replayed.run.status, "result": replayed.run.result})
    else:
        print(replayed)
    if replayed.departures and not (args.workflow or args.schema):
        say(
            "A record holds no code, so this alone may be the difference. If the run had a Pydantic class, give "
            "--schema FILE.py:Class; if it had validators, tools or rules of yours, give --workflow FILE.py:name."
        )
    if args.flow:
        from workflows.draw import draw

        say(f"The replay is drawn in {draw(replayed.run, args.flow)}.")
    return FAILED if replayed.departures else 0


def rerun(args: Namespace) -> int:
    from workflows.review.rerunning import rerun, step_index

    store = open_store(args.store)
    run = store.runs.load(args.id)
    workflow = load_object(args.workflow, NAMES, what="workflow") if args.workflow else None
    if args.set and not args.step:
        raise UsageError("--set changes a step's event, so name the step with --from.")
    event = run.steps[step_index(run, args.step)].input.data if args.step else {}
    edit = {place: _scalar(text, event, place) for place, text in args.set}
    again = rerun(
        run, workflow, from_step=args.step, edit=edit, llm=args.model, store=store, **extraction_arguments(args)
    )
    if args.json:
        error = again.error and str(again.error)
        print_json({"id": again.id, "status": again.status, "result": again.result, "error": error})
    else:
        print("\n".join(run_lines(again)))
    if args.flow:
        from workflows.draw import draw

        say(f"The new run is drawn in {draw(again, args.flow, store=store)}.")
    if again.status == "paused" and again.outcome is None:
        say(f"It waits in the review queue. Once it is answered, rerun {again.id} with no --from.")
    say(f"To compare the two: python -m workflows.draw {again.rerun_of} {again.id} --out both.html")
    return FAILED if again.error or again.status == "failed" else 0


COMMANDS = {one.__name__: one for one in (show, accept, answer, correct, retry, dismiss, export, replay, rerun)}
COMMANDS["list"] = list_items


def _reviewer(args: Namespace) -> Reviewer:
    name = None
    with suppress(KeyError, OSError):  # A container's user may have no name.
        name = getpass.getuser()
    return Reviewer(name, store=args.store)


def _each(ids: list[str], settle: Callable[[str], ReviewItem]) -> int:
    code = 0
    for id in ids:
        try:
            item = settle(id)
        except UsageError:
            raise
        except TenonError as error:
            say(f"error: {error}")
            code = FAILED
        else:
            is_open = item.status == "open"
            say(f"{item.id} is still open: {brief(item.reason)}" if is_open else f"{item.id} {item.status}.")
            code = FAILED if is_open else code
    return code


def _model_of(item: ReviewItem) -> str | None:
    """The model that the item came from, if it can be asked for by that name."""
    name = item.payload.get("model") or ""
    return name if "/" in name or name in load_catalog().models else None


def _value(argument: str) -> Any:
    if argument == "-":
        text = decode(sys.stdin.buffer.read(), "stdin")
    elif argument.lower().endswith(".json"):
        text = decode(Path(argument).read_bytes(), argument)
    else:
        text = argument
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The value is not JSON: {one_line(error)}. Give JSON, FILE.json, or - for stdin.") from None


def _scalar(text: str, value: Any, place: str) -> Any:
    """JSON if it reads as JSON, except that digits stay text where text stood, as in a phone number."""
    try:
        read = json.loads(text)
    except (ValueError, RecursionError):
        return text
    with suppress(LookupError):
        if isinstance(read, int | float) and isinstance(pointer.get(value, place), str):
            return text
    return read


def _write(file: Path, text: str, overwrite: bool) -> None:
    flags = os.O_WRONLY | os.O_CREAT | (os.O_TRUNC if overwrite else os.O_EXCL)
    try:
        descriptor = private_opener(file, flags)
    except FileExistsError:
        raise UsageError(f"{file} exists. Give another name, or replace it with --overwrite.") from None
    with os.fdopen(descriptor, "w", encoding="utf-8", errors="backslashreplace") as out:
        out.write(text)
