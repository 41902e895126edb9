"""Known answers for lab 08. These imports are the lab's own."""

import math
import re

import numpy as np
from scipy import stats

from gpulab import host

THP = "/sys/kernel/mm/transparent_hugepage/enabled"
INHERITED = ""


# %% survey | right | splits paths
def survey(files):
    result = dict(slow_cpus=None, huge_pages=None, wake_us=None)
    for path, text in files.items():
        *folders, name = path.split("/")
        if name == "scaling_governor":
            slow = [int(folders[-2][3:])] * (text != "performance")
            result["slow_cpus"] = sorted((result["slow_cpus"] or []) + slow)
        elif path == THP:
            result["huge_pages"] = text.split("[")[1].split("]")[0]
        elif name == "disable" and text == "0":
            us = int(files["/".join([*folders, "latency"])])
            result["wake_us"] = max(result["wake_us"] or 0, us)
    return result


# %% survey | wrong | counts disabled states | ['wake_us'] is 350
def survey(files):
    governors = {path: text for path, text in files.items() if path.endswith("governor")}
    slow = [int(re.search(r"\d+", p)[0]) for p, text in governors.items() if text != "performance"]
    wakes = [int(text) for path, text in files.items() if path.endswith("latency")]
    mode = re.search(r"\[(\w+)", files[THP])[1]
    return dict(slow_cpus=slow, huge_pages=mode, wake_us=max(wakes, default=None))


# %% survey | wrong | takes an absent governor for a good one | is [], and should be None
def survey(files):
    governors = {path: text for path, text in files.items() if path.endswith("governor")}
    slow = [int(re.search(r"\d+", p)[0]) for p, text in governors.items() if text != "performance"]
    enabled = [path for path, text in files.items() if path.endswith("disable") and text == "0"]
    wakes = [int(files[path.replace("disable", "latency")]) for path in enabled]
    mode = re.search(r"\[(\w+)", files[THP])[1]
    return dict(slow_cpus=slow, huge_pages=mode, wake_us=max(wakes, default=None))


# %% remedies | right | in capitals
def remedies():
    return dict(shards="C", clients="B", reloader="E", killed="G", checkpoint="D", slow="G")


# %% remedies | wrong when graded | expects limits.d to reach a service | for 'clients'
def remedies():
    return dict(shards="c", clients="a", reloader="e", killed="g", checkpoint="d", slow="g")


# %% remedies | wrong when graded | expects overcommit to add RAM | for 'killed'
def remedies():
    return dict(shards="c", clients="b", reloader="e", killed="f", checkpoint="d", slow="g")


# %% buffer_advice | right | compares whole settings
def buffer_advice(gbit_per_s, rtt_ms, sets_rcvbuf, settings):
    product = math.ceil(gbit_per_s * rtt_ms * 125_000)
    new = dict(settings)
    if sets_rcvbuf:
        new["net.core.rmem_max"] = max(product, new["net.core.rmem_max"])
    else:
        *low, most = new["net.ipv4.tcp_rmem"]
        new["net.ipv4.tcp_rmem"] = [*low, max(most, 2 * product)]
    return {key: value for key, value in new.items() if value != settings[key]}


# %% buffer_advice | wrong | thinks that rmem_max caps TCP | an empty dict
def buffer_advice(gbit_per_s, rtt_ms, sets_rcvbuf, settings):
    product = gbit_per_s * rtt_ms * 125_000
    return {"net.core.rmem_max": product} if product > settings["net.core.rmem_max"] else {}


# %% buffer_advice | wrong | doubles the request as well | a factor of 2
def buffer_advice(gbit_per_s, rtt_ms, sets_rcvbuf, settings):
    needed = 2 * gbit_per_s * rtt_ms * 125_000
    if sets_rcvbuf:
        return {"net.core.rmem_max": needed} if needed > settings["net.core.rmem_max"] else {}
    least, first, most = settings["net.ipv4.tcp_rmem"]
    return {"net.ipv4.tcp_rmem": [least, first, needed]} if needed > most else {}


# %% profile | right | other spellings
def profile(workload, user, pool_gib):
    sysctl = {"inference": "", "training": "\n; shards\nvm/max_map_count=0x100000"}
    boot = {
        "inference": 'processor.max-cstate="1" intel_idle.max_cstate=1',
        "training": f"hugepages={pool_gib} default_hugepagesz=1024M",
    }
    return {
        "name": "/etc/sysctl.d/gpu.conf",
        "sysctl": "-kernel.numa_balancing=0" + sysctl[workload],
        "limits": f"{user}\thard\tnofile\t65536  # sockets\r\n{user} soft nofile 65536",
        "boot": boot[workload],
    }


# %% profile | wrong | a comment after a value | comment becomes part of the value
def profile(workload, user, pool_gib):
    sysctl, limits = "kernel.numa_balancing = 0  # bound", f"{user} - nofile 65536"
    boot = "intel_idle.max_cstate=1 processor.max_cstate=1"
    return dict(name="99-gpu.conf", sysctl=sysctl, limits=limits, boot=boot)


# %% profile | wrong | names its file 100 | are {'kernel.numa_balancing': 1}
def profile(workload, user, pool_gib):
    sysctl, limits = "kernel.numa_balancing = 0", f"{user} - nofile 65536"
    boot = "intel_idle.max_cstate=1 processor.max_cstate=1"
    return dict(name="100-gpu.conf", sysctl=sysctl, limits=limits, boot=boot)


# %% profile | wrong | counts pages before giving their size | are {2097152: 16}
def profile(workload, user, pool_gib):
    sysctl, boot = "kernel.numa_balancing = 0", "intel_idle.max_cstate=1 processor.max_cstate=1"
    if workload == "training":
        sysctl += "\nvm.max_map_count = 1048576"
        boot = f"hugepages={pool_gib} hugepagesz=1G"
    return dict(name="99-gpu.conf", sysctl=sysctl, limits=f"{user} - nofile 65536", boot=boot)


# %% profile | wrong | raises every user's limit | The limits for other users are
def profile(workload, user, pool_gib):
    training, limits = workload == "training", "* - nofile 65536\nroot - nofile 65536"
    sysctl = "kernel.numa_balancing = 0" + "\nvm.max_map_count = 1048576" * training
    shallow = "intel_idle.max_cstate=1 processor.max_cstate=1"
    boot = f"hugepagesz=1G hugepages={pool_gib}" if training else shallow
    return dict(name="99-gpu.conf", sysctl=sysctl, limits=limits, boot=boot)


# %% profile | wrong | expects a wildcard to reach root | The limits for root are {}
def profile(workload, user, pool_gib):
    sysctl, boot = "kernel.numa_balancing = 0", "intel_idle.max_cstate=1 processor.max_cstate=1"
    if workload == "training":
        sysctl += "\nvm.max_map_count = 1048576"
        boot = f"hugepagesz=1G hugepages={pool_gib}"
    return dict(name="99-gpu.conf", sysctl=sysctl, limits="* - nofile 65536", boot=boot)


# %% decide | right | replays one measure through host.compare
def decide(run):
    tails = {False: [], True: []}

    def time_of(changed):
        result = run(changed)
        tails[changed].append(result["p99_ms"])
        return 1 / result["rate"]

    speed = host.compare(lambda: time_of(False), lambda: time_of(True))
    tail = host.compare(iter(tails[False]).__next__, iter(tails[True]).__next__)
    return "revert" if tail.verdict == "revert" else speed.verdict


# %% decide | wrong | runs all the old and then all the new | the change does nothing
def decide(run):
    run(False)
    old, new = ([run(changed)["rate"] for _ in range(20)] for changed in (False, True))
    rise = stats.ttest_ind(new, old).confidence_interval()
    return "keep" if rise.low > 0 else "revert" if rise.high < 0 else "inconclusive"


# %% decide | wrong | compares means with no interval | should be 'inconclusive'
def decide(run):
    run(False)
    rises = [run(True)["rate"] - run(False)["rate"] for _ in range(20)]
    return "keep" if np.mean(rises) > 0 else "revert"


# %% decide | wrong | ignores the tail | p99 gets worse
def decide(run):
    return host.compare(lambda: 1 / run(False)["rate"], lambda: 1 / run(True)["rate"]).verdict


# %% decide | wrong | counts the slow first run | first run thrown away
def decide(run):
    orders = [(False, True), (True, False)] * 10
    pairs = [{changed: run(changed)["rate"] for changed in order} for order in orders]
    rise = stats.ttest_1samp([pair[True] - pair[False] for pair in pairs], 0).confidence_interval()
    return "keep" if rise.low > 0 else "revert" if rise.high < 0 else "inconclusive"


# %% decide | wrong | uses a fixed margin for an interval | on a quiet host
def decide(run):
    run(False)
    orders = [(False, True), (True, False)] * 10
    pairs = [{changed: run(changed) for changed in order} for order in orders]
    rate, p99 = (
        np.mean([pair[True][key] / pair[False][key] - 1 for pair in pairs])
        for key in ("rate", "p99_ms")
    )
    if rate < -0.02 or p99 > 0.02:
        return "revert"
    return "keep" if rate > 0.02 else "inconclusive"


# %% decide | wrong | looks at the tail only when the rate rises | only p99 gets worse
def decide(run):
    run(False)
    orders = [(False, True), (True, False)] * 10
    pairs = [{changed: run(changed) for changed in order} for order in orders]
    rises = ([pair[True][key] - pair[False][key] for pair in pairs] for key in ("rate", "p99_ms"))
    rate, p99 = (stats.ttest_1samp(rise, 0).confidence_interval() for rise in rises)
    if rate.low > 0:
        return "revert" if p99.low > 0 else "keep"
    return "revert" if rate.high < 0 else "inconclusive"


# %% pruned | right | indented, with other spellings
def pruned():
    return """
    ; 31 MB in flight, doubled
    net/ipv4/tcp_wmem=4096\t16384\t0x4000000

    # ENOMEM without it
    vm.max_map_count=1048576
    # tested
    kernel/numa_balancing = 0"""


# %% pruned | wrong | keeps the comment after a value | comment becomes part of the value
def pruned():
    return "\n".join(f"# needed\n{line}" for line in INHERITED.splitlines() if "tcp_wmem" in line)


# %% pruned | wrong | keeps the line that was overridden | not what the old file left in force
def pruned():
    return "# the loader fails without it\nvm.max_map_count = 262144"


# %% pruned | wrong when graded | keeps wmem_max for autotuning | sets its own buffer
def pruned():
    lines = ["kernel.numa_balancing=0", "vm.max_map_count=1048576", "net.core.wmem_max=268435456"]
    return "\n".join(f"# see the table\n{line}" for line in lines)
