"""Where Pydantic's own JSON Schema would lead a model astray."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue


class SchemaForModels(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        """Digits in a string, since a JSON number would be rounded to a float on its way."""
        return {"type": "string", "format": "decimal"}

    def datetime_schema(self, schema: Any) -> JsonSchemaValue:
        return _local(super().datetime_schema(schema), schema)

    def time_schema(self, schema: Any) -> JsonSchemaValue:
        return _local(super().time_schema(schema), schema)


def _local(written: JsonSchemaValue, schema: Any) -> JsonSchemaValue:
    """The standard formats demand a time zone, which a model would have to invent."""
    needs_zone = schema.get("tz_constraint") not in (None, "naive")
    return written if needs_zone or "format" not in written else {**written, "format": f"{written['format']}-local"}
