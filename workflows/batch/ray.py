"""extract_dataset: extraction as a step of a Ray Data pipeline. Ray schedules the work, and repeats what was lost."""

import math
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Unpack

from workflows import Workflow
from workflows.batch.inputs import require_column
from workflows.batch.item import Item
from workflows.batch.own.results import table_shape
from workflows.batch.own.workflow import OwnWorkflow
from workflows.batch.ray_privacy import disable_cloud_detection
from workflows.batch.row import BatchRow, failed_row
from workflows.batch.run_item import fixed_shape, model_of, row_workflow, run_item
from workflows.batch.tables.columns import MODEL, Columns
from workflows.core.errors import MissingExtraError, UsageError, checked_count
from workflows.core.sync import CONCURRENCY, map_concurrently, run_sync
from workflows.documents.formats.parquet import plain_cell
from workflows.extract.options import DEFAULT_SCHEMA, ExtractionOptions
from workflows.llm.default import default_llm

if TYPE_CHECKING:
    from ray.data import Dataset

disable_cloud_detection()  # Ray starts when the caller reads their dataset, which is before `extract_dataset` runs.

_OF_THE_PROCESS = {"_runtime", "_dispatcher", "_resource_manager", "_broker_config", "_made"}


def extract_dataset(
    dataset: "Dataset",
    schema: Any = DEFAULT_SCHEMA,
    *,
    workflow: Any = None,
    column: str = "text",
    actors: int | None = None,
    num_cpus: float = 1,
    num_gpus: float = 0,
    batch_size: int = 256,
    concurrency: int = CONCURRENCY,
    **options: Unpack[ExtractionOptions],
) -> "Dataset":
    """Add the columns of the command's table to a Ray dataset. A row that fails carries its error.

    Args:
        dataset: A `ray.data.Dataset`. As usual, nothing runs until you read or write the result.
        schema: Any schema that `extract` takes.
        workflow: A workflow of your own, or its class, to run in place of extraction. `schema` then only fixes the
            columns, which otherwise follow the results of each batch.
        column: The column that holds the texts.
        actors: How many actors work, each with its own copy of the model. By default Ray adds as many as fit.
        num_cpus: The CPUs of each actor.
        num_gpus: The GPUs of each actor. With 0, an actor runs its model on the CPU.
        batch_size: The rows that an actor takes at a time. If the actor dies, they are done again.
        concurrency: How many of those rows the model reads at once.
    """
    if find_spec("ray") is None:
        raise MissingExtraError("extract_dataset", "ray")
    import ray.data

    if not isinstance(dataset, ray.data.Dataset):
        raise UsageError(f"extract_dataset takes a Ray dataset, not a {type(dataset).__name__}. See extract_many.")
    if actors is not None:
        checked_count("actors", actors)
    checked_count("batch_size", batch_size)
    checked_count("concurrency", concurrency)
    if names := dataset.columns(fetch_if_missing=False):
        require_column(names, column, "The dataset", "with column=")
    # Other machines have neither this one's environment nor its files.
    made = row_workflow(workflow, schema, options)
    if not isinstance(made, OwnWorkflow):
        options["examples"] = made.options()["examples"]
    if options.get("llm") is None:
        options["llm"] = default_llm()
    if actors and ray.is_initialized() and actors * num_cpus == ray.cluster_resources().get("CPU"):
        # With every CPU taken, Ray could neither read nor write, and would wait for ever.
        share = max(num_cpus - 1 / actors, 0)
        num_cpus = int(share) or math.floor(share * 1000) / 1000
    # An actor takes whole blocks, and one file may be one block.
    return dataset.repartition(target_num_rows_per_block=batch_size).map_batches(
        ExtractionActor,
        fn_constructor_args=[column, concurrency, _portable(workflow)],
        fn_constructor_kwargs={**options} if schema is DEFAULT_SCHEMA else {"schema": schema, **options},
        batch_format="pyarrow",
        batch_size=batch_size if num_gpus else None,  # Ray gives no GPU without one.
        udf_modifying_row_count=False,
        compute=ray.data.ActorPoolStrategy(size=actors),
        num_cpus=num_cpus,
        num_gpus=num_gpus,
        # Ray leaves the cards visible to an actor that has none, so every actor would load onto the same one.
        runtime_env=None if num_gpus else {"env_vars": {"CUDA_VISIBLE_DEVICES": ""}},
    )


class ExtractionActor:
    """It loads its model once, and keeps it for all its batches."""

    def __init__(
        self, column: str, concurrency: int, workflow: Any = None, /, schema: Any = DEFAULT_SCHEMA, **options: Any
    ) -> None:
        self._column = column
        self._concurrency = concurrency
        self._workflow = row_workflow(workflow, schema, options)
        self._shape = fixed_shape(self._workflow, schema)
        self._is_cascade = options.get("escalate_to") is not None
        run_sync(model_of(self._workflow))

    def __call__(self, table: Any) -> Any:
        from workflows.batch.tables.arrow import TEXT, array_of, result_types

        cells = table[require_column(table.column_names, self._column, "The dataset", "with column=")].to_pylist()
        items = [Item.of_cell(position, plain_cell(cell)) for position, cell in enumerate(cells)]
        rows = run_sync(map_concurrently(partial(run_item, self._workflow), items, self._concurrency))
        shape = self._shape or table_shape(rows)
        columns = Columns(shape, table.column_names)
        if self._is_cascade:
            table = table.append_column(columns.unused(MODEL), array_of([row.model for row in rows], TEXT))
            columns = Columns(shape, table.column_names)
        types = dict(zip(columns.names[table.num_columns :], result_types(columns), strict=True))

        def cells_of(row: BatchRow) -> dict[str, Any]:
            """Every batch must have the same types, so a value that does not fit its own fails its row."""
            cells = dict(zip(columns.names, columns.cells(row, typed=True), strict=True))
            if unfit := next((name for name, kind in types.items() if array_of([cells[name]], kind) is None), None):
                error = f'The column "{unfit}", of type {types[unfit]}, cannot hold {cells[unfit]}.'
                return cells_of(failed_row(row.id, error))
            return cells

        results = list(map(cells_of, rows))
        for name, kind in types.items():
            table = table.append_column(name, array_of([one[name] for one in results], kind))
        return table


class _PortableWorkflow:
    """A workflow cannot be pickled with its runtime. This leaves that out, and makes the workflow when it is called."""

    def __init__(self, workflow: Workflow) -> None:
        self._kind = type(workflow)
        self._attributes = {name: _portable(one) for name, one in vars(workflow).items() if name not in _OF_THE_PROCESS}

    def __call__(self) -> Workflow:
        workflow = object.__new__(self._kind)
        Workflow.__init__(workflow)
        for name, one in self._attributes.items():
            vars(workflow)[name] = one() if isinstance(one, _PortableWorkflow) else one
        return workflow


def _portable(value: Any) -> Any:
    return _PortableWorkflow(value) if isinstance(value, Workflow) else value
