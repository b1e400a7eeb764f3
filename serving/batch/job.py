"""The pool of workers, and the pipeline through it."""

import logging
import pickle
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
import ray
import ray.data
import torch
from ray.exceptions import RayError

from backmodel import Task
from backmodel.config import Device
from backmodel.data.io.cells import text_of
from backmodel.data.io.labelling import PredictionColumns
from backmodel.data.io.table import distinct
from backmodel.errors import BackmodelError, SettingsError
from backmodel.model import devices
from backmodel.options import Options
from backmodel.phrases import counted
from backmodel.records import Text
from serving.batch.output import Output, Sink
from serving.batch.reading import MAX_ROW_BYTES, Input

DEFAULT_GPUS = 0.5
BATCH_ROWS = 512
BLOCK_BYTES = 2**17  # one worker's task: a few seconds of work, and all that its death loses
BUFFER_BYTES = 64 * 2**20  # for each worker. Reading is far quicker, and would fill any more.


@dataclass(frozen=True)
class Pool:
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
    pool: Pool,
) -> dict[str, Any]:
    """Write every row with its prediction and its `origin`. Returns the job's record."""
    _configure(pool)
    output.begin()
    # Reading and writing reserve nothing, so that the workers can have every core.
    light = {"num_cpus": 0, "concurrency": max(1, pool.size // 8)}
    try:
        dataset = source.read(output.keep_unread, **light)
        layout = Layout.of(source.schema(dataset, **light), options, origin, output.format)
        sink, prepared = Sink(output, layout.schema), ray.put(pickle.dumps(task))
        dataset.map_batches(
            Worker,
            fn_constructor_args=(source, output, [prepared], options, layout, pool),
            batch_format="pyarrow",
            batch_size=BATCH_ROWS,
            compute=ray.data.ActorPoolStrategy(
                min_size=1, max_size=pool.size, initial_size=max(1, pool.fitting)
            ),
            num_cpus=pool.cpus,
            num_gpus=pool.gpus,
        ).write_datasink(sink, ray_remote_args={"num_cpus": 0}, concurrency=light["concurrency"])
    except RayError as error:
        raise BackmodelError(f"{_cause(error)} {output.folder} is incomplete.") from None
    chosen = options.model_dump(exclude_defaults=True)
    return output.finish(sink, {"input": str(source.location), **origin, "options": chosen})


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
        source: Input,
        output: Output,
        prepared: list[Any],
        options: Options,
        layout: Layout,
        pool: Pool,
    ) -> None:
        self._source, self._output, self._options, self._layout = source, output, options, layout
        self._prepared, self._device = prepared[0], pool.device
        self._task: Task | None = None
        torch.set_num_threads(pool.cpus)

    def __call__(self, block: pa.Table) -> pa.Table:
        rows, statuses, layout = [], [], self._layout
        read = list(map(self._with_text, self._source.rows(block)))
        scored = self._open().predict([text for _, text, _ in read if text.text], self._options)
        found = (each.prediction for each in scored)
        for cells, text, problem in read:
            prediction = next(found) if text.text else None
            added = {**layout.predictions.cells(prediction), layout.error: problem}
            rows.append({**cells, **added, **layout.constants})
            if prediction:
                statuses.append("truncated" if prediction.truncated else "whole")
            else:
                statuses.append("errors" if problem else "without_text")
        return self._output.block(layout.schema, rows, statuses)

    def _open(self) -> Task:
        """Not in the constructor, whose failures Ray tries again without end."""
        if self._task is None:
            with devices.using(self._device, "This worker reserved a GPU"):
                self._task = pickle.loads(ray.get(self._prepared))
        return self._task

    def _with_text(self, row: tuple[Any, str | None]) -> tuple[Any, Text, str | None]:
        cells, problem = row
        try:
            return cells, Text("") if problem else text_of(cells, self._source.columns), problem
        except ValueError as error:
            return cells, Text(""), str(error)


def _configure(pool: Pool) -> None:
    context = ray.data.DataContext.get_current()
    context.target_max_block_size, context.target_min_block_size = BLOCK_BYTES, BLOCK_BYTES // 2
    # The newer Parquet reader lists files in a task that needs a CPU, and workers hold them all.
    context.use_datasource_v2 = False
    context.execution_options.preserve_order = True
    limits = ray.data.ExecutionResources.for_limits(object_store_memory=BUFFER_BYTES * pool.size)
    context.execution_options.resource_limits = limits
    context.enable_operator_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)


def _cause(error: RayError) -> str:
    """Ray hands back a worker's failure as the text of its traceback."""
    if "straddling object" in str(error) or "got out of sync" in str(error):
        return f"A row is longer than {MAX_ROW_BYTES // 2**20} MiB, or a quote is not closed."
    causes = re.findall(r"^[\w.]+(?:Error|Invalid): (.+)", str(error), re.MULTILINE)
    return str(causes[0] if causes else error)
