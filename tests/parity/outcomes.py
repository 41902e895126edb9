"""Runs the snippets and reduces each result to plain JSON. As a script, prints them all."""

import ast
import json
import re

import numpy as np

from gpulab import session
from tests.parity.snippets import PRELUDE, SNIPPETS


def outcome(snippet):
    namespace = {}
    exec(PRELUDE + "import cupyx.profiler", namespace)
    *statements, last = ast.parse(snippet).body
    try:
        exec(compile(ast.Module(statements, []), "<snippet>", "exec"), namespace)
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), "<snippet>", "eval"), namespace)
        else:
            value = exec(compile(ast.Module([last], []), "<snippet>", "exec"), namespace)
        return plain(value, namespace["cp"])
    except Exception as error:
        message = re.sub(r"(?<![\w.])(/[\w.-]+)+/", "", str(error))  # no folder of this machine's
        return {"error": type(error).__name__, "message": message}
    finally:
        namespace["cp"].cuda.Stream.null.use()
        namespace["cp"].cuda.Device(0).synchronize()


def plain(value, cp):
    if isinstance(value, cp.ndarray):
        return {**plain(value.get(), cp), "on": "device"}
    if isinstance(value, np.ndarray | np.generic):
        return {
            "on": "host" if isinstance(value, np.ndarray) else "scalar",
            "dtype": value.dtype.name,
            "shape": list(value.shape),
            "values": [f"{x:.4g}" for x in value.ravel().tolist()],
        }
    if isinstance(value, list | tuple):
        return [plain(item, cp) for item in value]
    return value


def comparable(result):
    """An error counts by its type. Its wording often names CuPy's private classes."""
    return {"error": result["error"]} if isinstance(result, dict) and "error" in result else result


if __name__ == "__main__":
    session.start("gpu")
    import cupy

    name = session.backend().device.name
    lines = [f"{json.dumps(s)}: {json.dumps(outcome(s))}" for s in SNIPPETS]
    print(f'{{"device": "{name}", "cupy": "{cupy.__version__}", "outcomes": {{')
    print(",\n".join(lines))
    print("}}")
