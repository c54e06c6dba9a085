"""What `--schema` names → the schema."""

from pathlib import Path
from typing import Any

from workflows.core.errors import SchemaError
from workflows.core.objects import load_object


def load_schema(argument: str, store: str | None = None) -> Any:
    """The schema that `--schema` names, already checked. A file comes before a schema that is saved in `store`."""
    from workflows.documents.schema_file import read_schema
    from workflows.shape.kinds import ready_made, shape_of

    by_name = {name.lower(): model for name, model in ready_made().items()}
    if argument.lower() in by_name:
        return by_name[argument.lower()]
    if argument.lstrip().startswith("{"):
        return shape_of(argument).json_schema
    if argument.endswith(".py") or argument.rpartition(":")[0].endswith(".py"):
        schema = load_object(argument, what="schema")
    elif argument.lower().endswith(".json") or _is_readable_path(argument):
        schema = read_schema(Path(argument).expanduser())
    elif (schema := _saved(argument, store)) is None:
        raise SchemaError(
            f'There is no schema "{argument}". Give one of {", ".join(ready_made())}, a saved name, FILE.json or '
            "FILE.py:Class; for a list of fields, use --fields."
        )
    try:
        shape_of(schema)
    except SchemaError as error:
        raise SchemaError(f"{argument}: {error}") from None
    return schema


def _saved(name: str, store: str | None) -> Any:
    from workflows.runs.store import open_store

    found = open_store(store).schemas.find(name)
    return None if found is None else found.json_schema


def _is_readable_path(argument: str) -> bool:
    try:
        return Path(argument).exists() and not Path(argument).is_dir()
    except OSError:
        return False
