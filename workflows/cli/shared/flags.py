"""Flags that mean the same in every command."""

import codecs
import logging
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from datetime import date
from pathlib import Path
from typing import Any

from workflows.cli.shared.schema import load_schema
from workflows.core.objects import load_object

logger = logging.getLogger(__name__)


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f'"{text}" is not a whole number of at least 1')
    return int(text)


def fraction(text: str) -> float:
    try:
        if 0 <= (number := float(text)) <= 1:
            return number
    except ValueError:
        pass
    raise ArgumentTypeError(f'"{text}" is not a number from 0 to 1')


def _field_threshold(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    return name.strip() or "*", fraction(number)


class _Thresholds(Action):
    """Gathers the flags into a number or, if one names a field, a mapping."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None) -> None:
        earlier = getattr(namespace, self.dest)
        named = earlier if isinstance(earlier, dict) else {}
        if isinstance(earlier, float):
            named = {"*": earlier}
        name, threshold = values
        named[name] = threshold
        setattr(namespace, self.dest, threshold if list(named) == ["*"] else named)


def add_threshold_flag(parser: ArgumentParser, help: str) -> None:
    parser.add_argument("--min-confidence", metavar="[FIELD=]P", type=_field_threshold, action=_Thresholds, help=help)


def iso_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f'"{text}" is not a date like 2025-03-31') from None


def path(text: str) -> Path:
    return Path(text).expanduser()


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise ArgumentTypeError(f'"{text}" is not an encoding; try utf-8, gb18030, big5 or cp1252') from None
    return codecs.lookup(text).name


def add_model_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="NAME", help="a name in models.yaml, a hub id or a folder (default: TENON_MODEL, else auto)"
    )


def add_encoding_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", metavar="NAME", type=_encoding, help="of text files, such as gb18030 (default: detected)"
    )


def add_table_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--column", metavar="NAME", help="a table's column that holds the text (default: text)")
    parser.add_argument("--sheet", metavar="NAME", help="a workbook's sheet (default: the first that has the column)")
    add_encoding_flag(parser)


def add_workflow_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--workflow", metavar="FILE.py:NAME", help="your own LlamaIndex workflow, in place of extraction"
    )


def add_schema_flags(parser: ArgumentParser) -> None:
    """--schema or --fields. Read them with `schema_from`."""
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--schema", metavar="NAME|FILE.json|FILE.py:Class", help="what to extract")
    group.add_argument("--fields", metavar="LIST", help='fields in place of a schema: "name, age:int, tags:list"')


def add_extraction_flags(parser: ArgumentParser) -> None:
    """The keywords of `extract` but the schema and the model. Read them with `extraction_options`."""
    add = parser.add_argument
    add("--examples", metavar="FILE.jsonl", help='labelled examples, one {"text", "expected"} a line')
    add("--prompts", metavar="FOLDER", help="your own prompt files, in place of the built-in ones")
    add_threshold_flag(parser, "review a result if a field is below this; repeat it for single fields; 0 is off")
    add("--escalate-to", metavar="NAME", help="a larger model, for the results that are below --min-confidence")
    add_prompting_flags(parser)


def add_prompting_flags(parser: ArgumentParser) -> None:
    """Those that mean the same in an evaluation."""
    add = parser.add_argument
    add("--instructions", metavar="TEXT", help="what else the model should know about the job")
    add("--max-attempts", metavar="N", type=positive_int, help="replies to try for each text (default: 5)")
    add("--on", metavar="DATE", type=iso_date, help='the date that "next Wednesday" is counted from')
    add("--locale", metavar="NAME", help="how the text writes numbers and dates, such as de or en-GB")
    add("--passages", action="store_true", default=None, help="read only each field's likely passages of a long text")


def schema_from(args: Namespace) -> Any:
    """The schema of --schema or --fields, or None where neither was given."""
    if args.fields is not None:
        from workflows.shape.field_list import field_list_schema, suggestions_for

        for suggestion in suggestions_for(args.fields):
            logger.warning("%s", suggestion)
        return field_list_schema(args.fields)
    return None if args.schema is None else load_schema(args.schema, getattr(args, "store", None))


def extraction_options(args: Namespace) -> dict[str, Any]:
    """The extraction flags that were given, as keywords for `extract`."""
    from workflows.extract.options import ExtractionOptions

    return {name: one for name in ExtractionOptions.__annotations__ if (one := getattr(args, name, None)) is not None}


def extraction_arguments(args: Namespace) -> dict[str, Any]:
    """The same, with the schema if one was given."""
    if (schema := schema_from(args)) is None:
        return extraction_options(args)
    return extraction_options(args) | {"schema": schema}


def workflow_from(args: Namespace) -> Any:
    """The workflow, its class or a function that makes it. None if the flag was not given."""
    return None if args.workflow is None else load_object(args.workflow, what="workflow")
