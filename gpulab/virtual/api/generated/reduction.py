"""cupy.ReductionKernel. It counts as one launch, though the interpreter runs it in passes."""

from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpulab.virtual import costs
from gpulab.virtual.api.device_memory import PooledMemory
from gpulab.virtual.api.generated import parameters
from gpulab.virtual.api.generated.parameters import Operand
from gpulab.virtual.api.raw import LoadedModule
from gpulab.virtual.api.raw_launching import address_of, interpret
from gpulab.virtual.api.streams import queue_of
from gpulab.virtual.commands import Footprint, Launch
from gpulab.virtual.gpu import current
from gpulab.virtual.ptx.mistakes.signature import Argument

CALL_AGAINST_A_UFUNCS = 1.4  # seen on an H100
FAN_IN = 8  # what one thread combines in one pass
FILLED_IN = "preamble reduce_type reduce_expr post_map_expr name identity map_expr".split()
# The values form a table, with a column for each output. Each pass folds it to fewer rows, in
# `_folded`. The first takes them from the inputs, and the last gives the outputs.
SOURCE = """{preamble}
typedef {reduce_type} _type_reduce;
__device__ char _one_value[sizeof(_type_reduce)];
#define _COMBINED(a, b) ({reduce_expr})
#define _FINISH(a) ({post_map_expr})
extern "C" __global__ void {name}({declarations}, CIndexer<1> _in_ind, CIndexer<1> _out_ind,
        void* _folded, bool _is_first, ptrdiff_t _values, ptrdiff_t _threads) {{
    const ptrdiff_t _i = blockIdx.x * (ptrdiff_t)blockDim.x + threadIdx.x;
    if (_i >= _threads) return;
    _type_reduce _so_far = _type_reduce({identity}), _next = _so_far;
    for (ptrdiff_t _j = _i; _j < _values; _j += _threads) {{
        if (_is_first) {{
            const ptrdiff_t _J = _j / _out_ind.size(); {input_elements}
            _next = static_cast<_type_reduce>({map_expr});
        }} else {{
            _next = ((_type_reduce*)_folded)[_j];
        }}
        _so_far = _COMBINED(_so_far, _next);
    }}
    ((_type_reduce*)_folded)[_i] = _so_far;
    if (_threads == _out_ind.size()) {{ {output_elements}
        _FINISH(_so_far);
    }}
}}
"""


class ReductionKernel:
    __module__ = "cupy"

    def __init__(
        self,
        in_params: str,
        out_params: str,
        map_expr: str,
        reduce_expr: str,
        post_map_expr: str,
        identity: Any,
        name: str = "reduce_kernel",
        reduce_type: str | None = None,
        reduce_dims: bool = True,
        preamble: str = "",
        options: tuple[str, ...] = (),
    ) -> None:
        parameters.require_name(name)
        self.in_params, self.out_params = parameters.parse(in_params), parameters.parse(out_params)
        self.params = self.in_params + self.out_params
        self.nin, self.nout, self.nargs = map(len, (self.in_params, self.out_params, self.params))
        self.map_expr, self.reduce_expr, self.post_map_expr = map_expr, reduce_expr, post_map_expr
        self.identity, self.name = "" if identity is None else str(identity), name
        self.reduce_type = reduce_type or self.out_params[0].ctype
        self.reduce_dims, self.preamble, self.options = reduce_dims, preamble, options

    def __call__(
        self,
        *args: Any,
        out: Any = None,
        axis: Any = None,
        keepdims: bool = False,
        stream: Any = None,
    ) -> Any:
        args += () if out is None else (out,)
        if len(args) not in (self.nin, self.nargs):
            raise TypeError(f"Wrong number of arguments for {self.name}")
        dtypes = parameters.dtypes_of(self.params, args)
        if not (shapes := parameters.loop_shapes(self.in_params, args)):
            raise ValueError("Loop size is undecided.")
        shape = np.broadcast_shapes(*shapes)
        axes = normalize_axis_tuple(range(len(shape)) if axis is None else axis, len(shape))
        kept = tuple(
            1 if n in axes else extent
            for n, extent in enumerate(shape)
            if keepdims or n not in axes
        )
        outs = parameters.outputs(self.out_params, args[self.nin :], dtypes[self.nin :], kept)

        operands = list(map(Operand.of, self.params, (*args[: self.nin], *outs), dtypes))
        for each in operands[: self.nin]:
            if each.is_looped_over:
                whole = np.broadcast_to(each.values, shape)
                each.values = np.moveaxis(whole, sorted(axes), range(len(axes)))
        gpu = current()
        gpu.call(CALL_AGAINST_A_UFUNCS * gpu.calls.elementwise)
        if prod(kept):
            module = self._module(operands)
            run = partial(self._run, module, operands, prod(shape), prod(kept))
            gpu.submit(queue_of(stream), Launch(self.name, run))
        return outs[0]

    def _module(self, operands: list[Operand]) -> LoadedModule:
        source = SOURCE.format(
            **{name: getattr(self, name) for name in FILLED_IN},
            declarations=", ".join(each.declaration for each in operands),
            input_elements=" ".join(each.element("_j", True) for each in operands[: self.nin]),
            output_elements=" ".join(each.element("_i", False) for each in operands[self.nin :]),
        )
        return parameters.build(source, operands, self.options)

    def _run(
        self, module: LoadedModule, operands: list[Operand], size: int, columns: int
    ) -> Footprint:
        reads = parameters.regions_of(operands[: self.nin])
        writes = parameters.regions_of(operands[self.nin :])
        inputs = [each.values for each in operands[: self.nin] if each.is_looped_over]
        cost = costs.generic_reduction(current().profile, inputs, [operands[-1].values], passes=1)

        rows = size // columns
        nbytes = (rows // FAN_IN + 1) * columns * module.variables["_one_value"].size
        folded = PooledMemory(np.zeros(nbytes, np.uint8), nbytes)
        fixed = [parameters.indexer((size,)), parameters.indexer((columns,))]
        fixed.append(Argument(np.array([address_of(folded)]), is_pointer=True))
        unwatched, is_first = parameters.unwatched(operands) | {folded.serial}, True
        while is_first or rows > 1:
            values, rows = rows * columns, max(1, -(-rows // FAN_IN))
            varying = [Argument(np.array([each])) for each in (is_first, values, rows * columns)]
            bound = parameters.bind(module, self.name, rows * columns, operands, fixed + varying)
            _, raw_reads, raw_writes = interpret(bound, unwatched=unwatched)
            reads, writes, is_first = reads + raw_reads, writes + raw_writes, False
        return Footprint(cost, reads, writes)
