"""On a real GPU, `python -m tests.gpulab.virtual.ptx.record` saves values and Nsight's counts."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from gpulab import session
from tests.gpulab.virtual.ptx.cases import CASES

HERE = Path(__file__).parent
COUNTS_FILE, VALUES_FILE = HERE / "recorded_counts.json", HERE / "recorded_values.npz"
METRICS = {
    "global_load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "global_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "global_store_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "global_store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "shared_load_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "shared_store_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
}
RUN_ALL = (
    "from tests.gpulab.virtual.ptx.cases import CASES; [case.run() for case in CASES.values()]"
)


def values():
    return {f"{name}/{i}": a for name, case in CASES.items() for i, a in case.run().items()}


def nsight_counts():
    command = ["ncu", "--clock-control", "none", "--csv", "--page", "raw", "--print-units", "base"]
    command += ["--metrics", ",".join(METRICS.values()), sys.executable, "-c", RUN_ALL]
    printed = subprocess.check_output(command, text=True, cwd=HERE.parent.parent)
    _, *launches = csv.DictReader(line for line in printed.splitlines() if line.startswith('"'))
    return {
        name: [int(launch[metric].replace(",", "")) for metric in METRICS.values()]
        for name, launch in zip(CASES, launches, strict=True)
    }


if __name__ == "__main__":
    session.start("gpu")
    np.savez_compressed(VALUES_FILE, **values())
    header = {"version": 1, "device": session.backend().device.name, "columns": list(METRICS)}
    rows = ",\n".join(f"{json.dumps(name)}: {row}" for name, row in nsight_counts().items())
    COUNTS_FILE.write_text(f'{json.dumps(header)[:-1]}, "counts": {{\n{rows}\n}}}}\n')
