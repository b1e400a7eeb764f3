"""The pool of workers, and the pipeline through it."""

import logging
import os
import pickle
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import pyarrow as pa
import ray
import ray.data
from ray.data.block import BlockMetadata
from ray.data.datasource import Datasource, ReadTask
from ray.exceptions import RayError

from backmodel import Task
from backmodel.config import Device
from backmodel.data.io.cells import text_of
from backmodel.data.io.columns import Columns, ReadOptions
from backmodel.data.io.files import File
from backmodel.data.io.labelling import PredictionColumns
from backmodel.data.io.table import Cells, distinct
from backmodel.errors import BackmodelError, DataError, SettingsError
from backmodel.options import Options
from backmodel.phrases import counted
from backmodel.records import Text
from serving.batch.output import Labelled, Output
from serving.batch.reading import Batch, Input, Row, batches, survey

DEFAULT_GPUS = 0.5
BUFFER_BYTES = 64 * 2**20  # for each worker. Reading is far quicker, and would fill any more.


@dataclass(frozen=True)
class WorkerPool:
    """`fitting` of the `size` workers have room now. An autoscaler may make room for the rest."""

    size: int
    fitting: int
    cpus: int
    gpus: float
    device: Device

    @classmethod
    def choose(
        cls, workers: int | None, cpus: int, gpus: float | None, device: Device, is_private: bool
    ) -> Self:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if gpus is None:
            has_gpus = any(node.get("GPU") for node in nodes)
            gpus = DEFAULT_GPUS * (has_gpus if device == "auto" else device == "cuda")
        if device == "cuda" and not gpus:
            raise SettingsError("--device cuda needs a share of a GPU. Raise --gpus-per-worker.")
        by_cpu = [int(node.get("CPU", 0) // cpus) for node in nodes]
        by_gpu = [int(node.get("GPU", 0)) * int(1 / gpus) for node in nodes] if gpus else by_cpu
        room = sum(map(min, by_cpu, by_gpu))
        if not room and (is_private or not workers):
            raise SettingsError(
                f"No node has {cpus} CPU and {gpus:g} GPU for a worker. Lower --cpus-per-worker or "
                "--gpus-per-worker, or give --workers if an autoscaler can add nodes."
            )
        size, on_gpu = workers or room, gpus and device != "cpu"
        return cls(size, min(size, room), cpus, gpus, "cuda" if on_gpu else "cpu")

    def __str__(self) -> str:
        return f"up to {counted(self.size, 'worker')}, on {self.device}"


def label_all(
    source: Input,
    output: Output,
    task: Task,
    options: Options,
    origin: Mapping[str, str | None],
    pool: WorkerPool,
) -> dict[str, Any]:
    """Write every row with its prediction and its `origin`. Returns the job's record."""
    _configure(pool)
    try:  # Reading is far quicker than classifying, so a fault in the last file is found first.
        remote = ray.remote(survey)
        whole = source.joined(ray.get([remote.remote(it, source.options) for it in source.files]))
    except RayError as error:
        raise BackmodelError(_cause(error)) from None
    for note in whole.notes:
        print(f"Warning: {note}", file=sys.stderr)

    layout = Layout.of(whole.schema, options, origin, output.format)
    prepared = ray.put(pickle.dumps(task))
    labelled = ray.data.read_datasource(
        _Files(source),
        num_cpus=0,  # so that the workers can have every core
        concurrency=max(1, pool.size // 8),
        override_num_blocks=len(source.files),
    ).map_batches(
        Worker,
        fn_constructor_args=(source.columns, output, [prepared], options, layout, pool),
        batch_format="pyarrow",
        batch_size=1,
        compute=ray.data.ActorPoolStrategy(
            min_size=1, max_size=pool.size, initial_size=max(1, pool.fitting)
        ),
        num_cpus=pool.cpus,
        num_gpus=pool.gpus,
    )
    blocks = labelled.iter_batches(batch_size=None, batch_format="pyarrow")
    try:
        counts = output.write(layout.schema, chain.from_iterable(map(_unpacked, blocks)))
    except RayError as error:
        raise BackmodelError(f"{_cause(error)} {output.folder} is incomplete.") from None
    if (written := counts["rows"] + counts["unread"]) != whole.rows:
        raise DataError(
            f"{source.name} had {counted(whole.rows, 'row')} at the start, and {written:,} were "
            f"written. Run it again when nothing is changing that. {output.folder} is incomplete."
        )
    chosen = options.model_dump(exclude_defaults=True)
    return output.finish({"input": str(source.location), **origin, "options": chosen, **counts})


class _Files(Datasource):
    """One task a file, which streams its batches."""

    def __init__(self, source: Input) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._source = source

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, *_: Any, **__: Any) -> list[ReadTask]:
        def task(file: File, options: ReadOptions) -> ReadTask:
            unknown = BlockMetadata(None, None, None, None)
            return ReadTask(lambda: map(_packed, batches(file, options)), unknown)

        return [task(file, self._source.options) for file in self._source.files]


def _packed(batch: Batch | Labelled) -> pa.Table:
    """Each batch is a block of one row, so that Ray neither cuts it nor gives its cells types."""
    return pa.table({"batch": pa.array([pickle.dumps(batch)], pa.large_binary())})


def _unpacked(block: pa.Table) -> Iterator[Any]:
    return map(pickle.loads, block["batch"].to_pylist() if len(block) else ())


@dataclass(frozen=True)
class Layout:
    """The output's columns: the input's, the prediction's, `error`, and those of the origin."""

    predictions: PredictionColumns
    error: str
    constants: Mapping[str, str | None]
    schema: pa.Schema

    @classmethod
    def of(
        cls, given: pa.Schema, options: Options, origin: Mapping[str, str | None], format: str
    ) -> Self:
        predictions = PredictionColumns.of(given, options, format)
        names = distinct([*predictions.schema.names, "error", *origin])[len(predictions.schema) :]
        schema = pa.schema([*predictions.schema, *((name, pa.string()) for name in names)])
        constants = dict(zip(names[1:], origin.values(), strict=True))
        return cls(predictions, names[0], constants, schema)


class Worker:
    """Opens the task that the driver prepared. A row that cannot be read is kept, with why."""

    def __init__(
        self,
        columns: Columns,
        output: Output,
        prepared: list[Any],
        options: Options,
        layout: Layout,
        pool: WorkerPool,
    ) -> None:
        self._columns, self._output, self._options, self._layout = columns, output, options, layout
        self._prepared, self._device = prepared[0], pool.device
        self._task: Task | None = None
        os.environ["OMP_NUM_THREADS"] = str(pool.cpus)

    def __call__(self, block: pa.Table) -> pa.Table:
        (batch,), rows, layout = _unpacked(block), [], self._layout
        counts = Counter(rows=len(batch.rows), unread=len(batch.unread))
        read = list(map(self._with_text, batch.rows))
        scored = self._open().predict([text for _, text, _ in read if text.text], self._options)
        found = (each.prediction for each in scored)
        for cells, text, problem in read:
            prediction = next(found) if text.text else None
            added = {**layout.predictions.cells(prediction), layout.error: problem}
            rows.append({**cells, **added, **layout.constants})
            if prediction:
                counts["truncated"] += prediction.truncated
            else:
                counts["errors" if problem else "without_text"] += 1
        return _packed(Labelled(self._output.encoded(layout.schema, rows), batch.unread, counts))

    def _open(self) -> Task:
        """Not in the constructor, whose failures Ray tries again without end."""
        if self._task is None:
            with ExitStack() as stack:
                if self._device == "cuda":
                    from backmodel.model import devices

                    stack.enter_context(devices.using("cuda", "This worker reserved a GPU"))
                self._task = pickle.loads(ray.get(self._prepared))
        return self._task

    def _with_text(self, row: Row) -> tuple[Cells, Text, str | None]:
        cells, problem = row
        try:
            return cells, Text("") if problem else text_of(cells, self._columns), problem
        except ValueError as error:
            return cells, Text(""), str(error)


def _configure(pool: WorkerPool) -> None:
    context = ray.data.DataContext.get_current()
    context.target_max_block_size = context.target_min_block_size = 1  # No batch waits for another.
    context.execution_options.preserve_order = True
    limits = ray.data.ExecutionResources.for_limits(object_store_memory=BUFFER_BYTES * pool.size)
    context.execution_options.resource_limits = limits
    context.enable_operator_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)


def _cause(error: RayError) -> str:
    """Ray hands back a worker's failure as the text of its traceback."""
    causes = re.findall(r"^[\w.]+(?:Error|Invalid): (.+)", str(error), re.MULTILINE)
    return str(causes[0] if causes else error)
