"""Any kind of schema as one Shape: its JSON Schema, its validation and its verbatim fields."""
