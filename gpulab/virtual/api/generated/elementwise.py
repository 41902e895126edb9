"""cupy.ElementwiseKernel: the user's code, run by the interpreter in a thread for each element."""

from math import prod
from typing import Any

import numpy as np

from gpulab.virtual import costs
from gpulab.virtual.api.generated import parameters
from gpulab.virtual.api.generated.parameters import Operand
from gpulab.virtual.api.launching import require_device
from gpulab.virtual.api.raw_launching import interpret
from gpulab.virtual.api.streams import queue_of
from gpulab.virtual.commands import Footprint, Launch
from gpulab.virtual.gpu import current

SOURCE = """{preamble}
extern "C" __global__ void {name}({declarations}) {{
    {loop_prep};
    const ptrdiff_t i = blockIdx.x * (ptrdiff_t)blockDim.x + threadIdx.x;
    if (i < _ind.size()) do {{
        _ind.set(i); {elements}
        {operation};
    }} while (false);
    {after_loop};
}}
"""


class ElementwiseKernel:
    __module__ = "cupy"

    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str = "kernel",
        reduce_dims: bool = True,
        preamble: str = "",
        no_return: bool = False,
        return_tuple: bool = False,
        **kwargs: Any,
    ) -> None:
        parameters.require_name(name)
        self.in_params, self.out_params = parameters.parse(in_params), parameters.parse(out_params)
        self.params = self.in_params + self.out_params
        if any(each.name == "i" for each in self.params):
            raise ValueError("Can not use 'i' as a parameter name")
        self.nin, self.nout, self.nargs = map(len, (self.in_params, self.out_params, self.params))
        self.operation, self.name, self.__name__ = operation, name, name
        self.reduce_dims, self.preamble, self.kwargs = reduce_dims, preamble, kwargs
        self.no_return, self.return_tuple = no_return, return_tuple

    def __call__(
        self, *args: Any, size: int = -1, stream: Any = None, block_size: int = parameters.THREADS
    ) -> Any:
        if len(args) not in (self.nin, self.nargs):
            raise TypeError(
                f"Wrong number of arguments for {self.name!r}. It must be either {self.nin} or "
                f"{self.nargs} (with outputs), but given {len(args)}."
            )
        for each in args:
            require_device(each, scalars=True)
        shape = self._shape(args, size)
        dtypes = parameters.dtypes_of(self.params, args)
        outs = parameters.outputs(
            self.out_params, args[self.nin :], dtypes[self.nin :], shape, size != -1
        )
        gpu = current()
        gpu.call(gpu.calls.elementwise)
        if prod(shape):
            operands = list(map(Operand.of, self.params, (*args[: self.nin], *outs), dtypes))
            gpu.submit(queue_of(stream), self._launch(operands, shape, block_size))
        if self.no_return:
            return None
        return outs[0] if self.nout == 1 and not self.return_tuple else tuple(outs)

    def _shape(self, args: tuple[Any, ...], size: int) -> tuple[int, ...]:
        shapes = parameters.loop_shapes(self.params, args)
        if size == -1 and not shapes:
            raise ValueError("Loop size is undecided.")
        if size != -1 and shapes:
            raise ValueError("Specified 'size' can be used only if all of the ndarray are 'raw'.")
        return np.broadcast_shapes(*shapes) if shapes else (int(size),)

    def _launch(self, operands: list[Operand], shape: tuple[int, ...], block_size: int) -> Launch:
        inputs, outputs = operands[: self.nin], operands[self.nin :]
        for each in operands:
            if each.is_looped_over:
                each.values = np.broadcast_to(each.values, shape)
        elements = [each.element("i", True) for each in inputs]
        elements += [each.element("i", False) for each in outputs]
        seen_shape = (prod(shape),) if self.reduce_dims else shape
        indexer = f"CIndexer<{max(1, len(seen_shape))}> _ind"
        source = SOURCE.format(
            preamble=self.preamble,
            name=self.name,
            declarations=", ".join([*(each.declaration for each in operands), indexer]),
            loop_prep=self.kwargs.get("loop_prep", ""),
            elements=" ".join(elements),
            operation=self.operation,
            after_loop=self.kwargs.get("after_loop", ""),
        )
        module = parameters.build(source, operands, self.kwargs.get("options", ()))
        others = [parameters.indexer(seen_shape)]
        bound = parameters.bind(module, self.name, prod(shape), operands, others, block_size)

        def run() -> Footprint:
            outcome, reads, writes = interpret(bound, unwatched=parameters.unwatched(operands))
            reads += parameters.regions_of(inputs)
            writes += parameters.regions_of(outputs)
            arrays = [region.values for region in reads + writes]
            cost = costs.generated(
                current().profile, arrays, prod(shape), outcome.warp_instructions
            )
            return Footprint(cost, reads, writes)

        return Launch(self.name, run)
