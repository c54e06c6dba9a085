"""Record the runs of any workflow, and read them back."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.runs.actions import perform
    from workflows.runs.api import last_run, load_run, record, recording
    from workflows.runs.errors import StoreError
    from workflows.runs.run_record import RunRecord
    from workflows.runs.store import Store, open_store
    from workflows.runs.telemetry import export_telemetry
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "RunRecord": ".run_record",
            "Store": ".store",
            "StoreError": ".errors",
            "export_telemetry": ".telemetry",
            "last_run": ".api",
            "load_run": ".api",
            "open_store": ".store",
            "perform": ".actions",
            "record": ".api",
            "recording": ".api",
        },
    )

__all__ = [
    "RunRecord",
    "Store",
    "StoreError",
    "export_telemetry",
    "last_run",
    "load_run",
    "open_store",
    "perform",
    "record",
    "recording",
]
