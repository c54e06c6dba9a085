"""A JSON Schema from its file."""

import json
from pathlib import Path
from typing import Any

from workflows.core.errors import SchemaError, one_line
from workflows.documents.encoding import decode


def read_schema(file: Path) -> dict[str, Any]:
    try:
        schema = json.loads(decode(file.read_bytes(), str(file)))
    except OSError as error:
        raise SchemaError(f"Cannot read the schema {file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise SchemaError(f"The schema {file} is not JSON: {one_line(error)}") from None
    if not isinstance(schema, dict):
        raise SchemaError(f"{file} must hold a JSON Schema, which is a JSON object.")
    return schema
