"""The commands. `python -m workflows.NAME` runs the module NAME here."""
