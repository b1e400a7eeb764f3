"""BACK's BERT encoder as an ONNX graph, whose linear layers may multiply 8-bit integers.

Rounding turns the slightest difference in a float into a whole step, so nothing here may depend on
a text's batch. Each token has a scale of its own, and attention sees no padding.
"""

import itertools
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_tensor_sequence_value_info as _sequence
from onnx.helper import make_tensor_value_info as _value
from torch import Tensor, nn

from backmodel.nn.encoders.embedding import middle_layer

STEPS = 127  # on each side of zero
STEP, ZERO = np.float32(1 / STEPS), np.uint8(STEPS + 1)
FUSED = "com.microsoft"  # ONNX Runtime's own operators


@torch.no_grad()
def bert_graph(model: Any, project: nn.Linear, *, int8: bool) -> bytes:
    """Rows of the token table [tokens, D], text after text, give three things for each token: its
    last state, its state after the middle layer, and its word vector."""
    return _Graph(int8).bert(model, project)


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, int8: bool) -> None:
        self._int8 = int8
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._numbers = itertools.count()

    def bert(self, model: Any, project: nn.Linear) -> bytes:
        source, states = model.embeddings, []
        places = source.position_embeddings.weight + source.token_type_embeddings.weight[0]
        x = self._norm("words", self._op("Gather", places, "positions"), source.LayerNorm)
        for layer in model.encoder.layer:
            states.append(x := self._layer(x, layer))
        middle = self._op("Identity", states[middle_layer(len(states))])
        inputs = [
            _value("words", TensorProto.FLOAT, ["tokens", model.config.hidden_size]),
            _value("positions", TensorProto.INT64, ["tokens"]),
            _value("sizes", TensorProto.INT64, ["runs"]),
            _value("shapes", TensorProto.INT64, ["runs", 3]),
        ]
        results = x, middle, self._op("MatMul", x, project.weight.T)
        outputs = [_value(name, TensorProto.FLOAT, ["tokens", None]) for name in results]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(FUSED, 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
        )

    def _layer(self, x: str, layer: Any) -> str:
        x = self._residual(self._attention(x, layer.attention.self), x, layer.attention.output)
        widen = layer.intermediate.dense
        wide = self._op(
            "BiasGelu", self._product(self._rounded(x), widen), widen.bias, domain=FUSED
        )
        return self._residual(wide, x, layer.output)

    def _attention(self, x: str, heads: Any) -> str:
        """A loop over the runs of one length, since padding would change how sums are rounded."""
        linears, rounded = (heads.query, heads.key, heads.value), self._rounded(x)
        parts = [self._op("SplitToSequence", self._product(rounded, it), "sizes") for it in linears]
        outer, self._nodes = self._nodes, []
        shape = self._op("Gather", "shapes", "run")
        attended = self._op(
            "MultiHeadAttention",
            *(self._op("Reshape", self._op("SequenceAt", part, "run"), shape) for part in parts),
            torch.cat([linear.bias for linear in linears]),
            num_heads=heads.num_attention_heads,
            domain=FUSED,
        )
        longer = self._op("SequenceInsert", "done", self._op("Flatten", attended, axis=2))
        going = self._op("Identity", "going")
        flags = [_value(name, TensorProto.BOOL, []) for name in ("going", going)]
        done = [_sequence(name, TensorProto.FLOAT, None) for name in ("done", longer)]
        inputs = [_value("run", TensorProto.INT64, []), flags[0], done[0]]
        body = helper.make_graph(self._nodes, longer, inputs, [flags[1], done[1]])
        self._nodes = outer
        empty = self._op("SequenceEmpty")
        every = self._op("Loop", self._op("Size", "sizes"), "", empty, body=body)
        return self._op("ConcatFromSequence", every, axis=0)

    def _residual(self, change: str, x: str, output: Any) -> str:
        product = self._product(self._rounded(change), output.dense)
        return self._norm(self._op("Add", product, output.dense.bias), x, output.LayerNorm)

    def _norm(self, a: str, b: str, norm: nn.LayerNorm) -> str:
        total = self._op("Add", a, b)
        return self._op("LayerNormalization", total, norm.weight, norm.bias, epsilon=norm.eps)

    def _rounded(self, x: str) -> tuple[str, str]:
        """Each token as bytes, in steps of its own largest magnitude, and that magnitude."""
        if not self._int8:
            return x, ""
        largest = self._op("ReduceMax", self._op("Abs", x), np.array([-1]))
        unit = self._op("Mul", x, self._op("Reciprocal", largest))
        return self._op("QuantizeLinear", unit, STEP, ZERO), largest

    def _product(self, rounded: tuple[str, str], linear: nn.Linear) -> str:
        """`linear` without its bias. Each of its outputs has a scale of its own too."""
        steps, largest = rounded
        if not self._int8:
            return self._op("MatMul", steps, linear.weight.T)
        scales = linear.weight.abs().amax(1).clamp(min=1e-12) / STEPS
        weights = (linear.weight.T / scales).round().to(torch.int8)
        product = self._op("MatMulIntegerToFloat", steps, weights, STEP, scales, ZERO, domain=FUSED)
        return self._op("Mul", product, largest)

    def _op(self, kind: str, *inputs: str | Tensor | ArrayLike, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{kind}_{next(self._numbers)}"
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, value: Tensor | ArrayLike) -> str:
        array = value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name
