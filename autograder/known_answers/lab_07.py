"""Known answers for lab 07. These imports are the lab's own."""

import re

import numpy as np


# %% readings | right | works them out
def readings():
    return dict(
        node_of_gpu1=3.0,
        nic_for_gpu2=3,
        cores_for_gpu4=24 / 2 / 3,
        sibling_of_cpu15=15 + 48,
        gpus_without_a_nic=2,
    )


# %% readings | wrong | counts CPUs as cores | Count cores and not CPUs
def readings():
    return dict(
        node_of_gpu1=3, nic_for_gpu2=3, cores_for_gpu4=8, sibling_of_cpu15=63, gpus_without_a_nic=2
    )


# %% readings | wrong | takes a GPU's number for its node | own number says nothing
def readings():
    return dict(
        node_of_gpu1=1, nic_for_gpu2=3, cores_for_gpu4=4, sibling_of_cpu15=63, gpus_without_a_nic=2
    )


# %% readings | wrong | is one CPU out | Find its place
def readings():
    return dict(
        node_of_gpu1=3, nic_for_gpu2=3, cores_for_gpu4=4, sibling_of_cpu15=64, gpus_without_a_nic=2
    )


# %% numactl_line | right | short options and a list of CPUs
def numactl_line(topology, gpus, need_mb):
    nodes = {topology.gpus[gpu].numa_nodes[0] for gpu in gpus}
    cpus = {cpu for gpu in gpus for cpu in topology.gpus[gpu].cpus}
    fits = need_mb <= topology.nodes[min(nodes)].memory_mb
    policy = "-i" if len(nodes) > 1 else "-m" if fits else "-p"
    node_list, cpu_list = (",".join(map(str, ids)) for ids in (nodes, cpus))
    return f"numactl {policy}{node_list} -C {cpu_list} -- python serve.py"


# %% numactl_line | wrong | assumes low GPUs are on node 0 | runs on CPUs [0, 1, 2, 3
def numactl_line(topology, gpus, need_mb):
    node = gpus[0] * len(topology.nodes) // len(topology.gpus)
    return f"numactl --cpunodebind={node} --membind={node} python serve.py"


# %% numactl_line | wrong | binds a job that does not fit | It needs preferred [3]
def numactl_line(topology, gpus, need_mb):
    return f"{topology.binding(topology.gpus[gpus[0]])} python serve.py"


# %% numactl_line | wrong | takes every node to be like the first | It needs preferred [3]
def numactl_line(topology, gpus, need_mb):
    node = topology.gpus[gpus[0]].numa_nodes[0]
    policy = "membind" if need_mb <= topology.nodes[0].memory_mb else "preferred"
    return f"numactl -N {node} --{policy}={node} python serve.py"


# %% numactl_line | wrong | asks about the size before the nodes | It needs interleave [1, 2]
def numactl_line(topology, gpus, need_mb):
    nodes = sorted({topology.gpus[gpu].numa_nodes[0] for gpu in gpus})
    listed = ",".join(map(str, nodes))
    if need_mb > topology.nodes[nodes[0]].memory_mb:
        return f"numactl -N {listed} -p {nodes[0]} python serve.py"
    return f"numactl -N {listed} {'-i' if len(nodes) > 1 else '-m'} {listed} python serve.py"


# %% numactl_line | wrong | binds only the CPUs | memory policy default
def numactl_line(topology, gpus, need_mb):
    return f"numactl -N {topology.gpus[gpus[0]].numa_nodes[0]} python serve.py"


# %% numactl_line | wrong | puts the options after the command | Give the options first
def numactl_line(topology, gpus, need_mb):
    node = topology.gpus[gpus[0]].numa_nodes[0]
    return f"numactl python serve.py --cpunodebind={node} --membind={node}"


# %% plan_cores | right | keeps a set of the cores in use
def plan_cores(topology, nic_nodes, core_of, loaders):
    used = {0}

    def take(node):
        cpu = next(cpu for cpu in topology.nodes[node].cpus if core_of[cpu] not in used)
        used.add(core_of[cpu])
        return cpu

    plan = []
    for gpu in topology.gpus:
        nic, node = max(gpu.nearest_nics()), gpu.numa_nodes[0]
        crew = np.array([take(node) for _ in range(loaders + 1)])
        plan.append(
            dict(nic=nic, irq=take(nic_nodes[nic]), launch=crew[0], loaders=tuple(crew[1:]))
        )
    return plan


# %% plan_cores | wrong | ignores siblings | shares core
def plan_cores(topology, nic_nodes, core_of, loaders):
    free = {node.id: [cpu for cpu in node.cpus if core_of[cpu]] for node in topology.nodes}
    plan = []
    for gpu in topology.gpus:
        nic = min(gpu.nearest_nics())
        launch, *crew = [free[gpu.numa_nodes[0]].pop() for _ in range(loaders + 1)]
        plan.append(dict(nic=nic, irq=free[nic_nodes[nic]].pop(), launch=launch, loaders=crew))
    return plan


# %% plan_cores | wrong | starts afresh for each GPU | with GPU 0's IRQ
def plan_cores(topology, nic_nodes, core_of, loaders):
    plan = []
    for gpu in topology.gpus:
        irq, launch, *crew = gpu.cpus[1 : loaders + 3]
        plan.append(dict(nic=min(gpu.nearest_nics()), irq=irq, launch=launch, loaders=crew))
    return plan


# %% plan_cores | wrong | takes interrupts on the GPU's node | should be on node 1
def plan_cores(topology, nic_nodes, core_of, loaders):
    free = {n.id: {core_of[cpu]: cpu for cpu in n.cpus if core_of[cpu]} for n in topology.nodes}
    plan = []
    for gpu in topology.gpus:
        irq, launch, *crew = [free[gpu.numa_nodes[0]].popitem()[1] for _ in range(loaders + 2)]
        plan.append(dict(nic=min(gpu.nearest_nics()), irq=irq, launch=launch, loaders=crew))
    return plan


# %% plan_cores | wrong | ranks PHB above PXB | 'eth0': 'PHB', 'eth1': 'PXB'
def plan_cores(topology, nic_nodes, core_of, loaders):
    free = {
        node.id: list({core_of[cpu]: cpu for cpu in node.cpus if core_of[cpu]}.values())
        for node in topology.nodes
    }
    plan = []
    for gpu in topology.gpus:
        nic = min(gpu.nics, key=lambda name: "PIX PHB PXB NODE SYS".index(gpu.nics[name]))
        launch, *crew = (free[gpu.numa_nodes[0]].pop() for _ in range(loaders + 1))
        plan.append(dict(nic=nic, irq=free[nic_nodes[nic]].pop(), launch=launch, loaders=crew))
    return plan


# %% plan_cores | wrong | takes any NIC when none is on its switch | GPU 3 has 'eth1'
def plan_cores(topology, nic_nodes, core_of, loaders):
    free = {
        node.id: list({core_of[cpu]: cpu for cpu in node.cpus if core_of[cpu]}.values())
        for node in topology.nodes
    }
    plan = []
    for gpu in topology.gpus:
        nic = min(gpu.nics, key=lambda name: gpu.nics[name] != "PXB")
        launch, *crew = (free[gpu.numa_nodes[0]].pop() for _ in range(loaders + 1))
        plan.append(dict(nic=nic, irq=free[nic_nodes[nic]].pop(), launch=launch, loaders=crew))
    return plan


# %% placement | right | splits words
def placement(text, node):
    kb = [0, 0]
    for line in text.splitlines():
        if "file=" in line and "/dev/zero" not in line and "/anon_hugepage" not in line:
            continue
        for word in line.split():
            if word.startswith("N"):
                name, pages = word.split("=")
                kb[name != f"N{node}"] += int(pages) * int(line.split("=")[-1])
    return {"near_mib": kb[0] / 1024, "far_mib": kb[1] / 1024}


# %% placement | wrong | assumes pages of 4 KiB | and should be 258.5
def placement(text, node):
    totals = {"near_mib": 0, "far_mib": 0}
    for line in text.splitlines():
        if not re.search(r"file=(?!/dev/zero|/anon_hugepage)", line):
            for where, pages in re.findall(r" N(\d+)=(\d+)", line):
                totals["near_mib" if int(where) == node else "far_mib"] += int(pages) / 256
    return totals


# %% placement | wrong | drops pinned memory with the files | is 10, and should be 266
def placement(text, node):
    totals = {"near_mib": 0, "far_mib": 0}
    for line in text.splitlines():
        if "file=" not in line:
            for where, pages in re.findall(r" N(\d+)=(\d+)", line):
                totals["near_mib" if int(where) == node else "far_mib"] += int(pages) / 256
    return totals


# %% diagnose | right | takes the best of two readings
def diagnose(upload_gbps, buffer_node, gpu_node):
    conditions = [(gpu_node, True), (buffer_node, True), (gpu_node, False)]
    best, far, busy = (max(upload_gbps(*each), upload_gbps(*each)) for each in conditions)
    verdicts = [["neither", "contention"], ["placement", "both"]]
    return verdicts[int(far < 0.9 * best)][int(busy < 0.9 * best)]


# %% diagnose | wrong | mends one fault with the other in place | should be 'both'
def diagnose(upload_gbps, buffer_node, gpu_node):
    conditions = [(buffer_node, False), (gpu_node, False), (buffer_node, True)]
    now, moved, paused = (np.median([upload_gbps(*each) for _ in range(5)]) for each in conditions)
    verdicts = [["neither", "contention"], ["placement", "both"]]
    return verdicts[int(now < 0.9 * moved)][int(now < 0.9 * paused)]


# %% diagnose | wrong | blames any far buffer | is 'both', and should be 'contention'
def diagnose(upload_gbps, buffer_node, gpu_node):
    quiet, busy = (np.median([upload_gbps(gpu_node, p) for _ in range(5)]) for p in (True, False))
    verdicts = [["neither", "contention"], ["placement", "both"]]
    return verdicts[buffer_node != gpu_node][int(busy < 0.9 * quiet)]


# %% diagnose | wrong | overlooks a loss under 15% | 43, 43, 4) is
def diagnose(upload_gbps, buffer_node, gpu_node):
    conditions = [(gpu_node, True), (buffer_node, True), (gpu_node, False)]
    best, far, busy = (np.median([upload_gbps(*each) for _ in range(9)]) for each in conditions)
    verdicts = [["neither", "contention"], ["placement", "both"]]
    return verdicts[int(far < 0.85 * best)][int(busy < 0.85 * best)]


# %% diagnose | wrong | trusts single readings | and should be
def diagnose(upload_gbps, buffer_node, gpu_node):
    best = upload_gbps(gpu_node, True)
    far, busy = upload_gbps(buffer_node, True), upload_gbps(gpu_node, False)
    verdicts = [["neither", "contention"], ["placement", "both"]]
    return verdicts[int(far < 0.9 * best)][int(busy < 0.9 * best)]


# %% numactl_line | right | leaves a job that does not fit to first touch
def numactl_line(topology, gpus, need_mb):
    nodes = {topology.gpus[gpu].numa_nodes[0] for gpu in gpus}
    listed = ",".join(map(str, nodes))
    memory = f"--interleave={listed}"
    if len(nodes) == 1:
        fits = need_mb <= topology.nodes[min(nodes)].memory_mb
        memory = f"--membind={listed}" if fits else "--localalloc"
    return f"numactl --cpunodebind={listed} {memory} python serve.py"


# %% numactl_line | wrong | compares only the first GPU and the last | It needs interleave [0, 1]
def numactl_line(topology, gpus, need_mb):
    nodes = [topology.gpus[gpu].numa_nodes[0] for gpu in gpus]
    listed = ",".join(map(str, set(nodes)))
    policy = "membind" if need_mb <= topology.nodes[nodes[0]].memory_mb else "preferred"
    policy = policy if nodes[0] == nodes[-1] else "interleave"
    return f"numactl --cpunodebind={listed} --{policy}={listed} python serve.py"


# %% placement | wrong | leaves out only the files in /usr | should be 0
def placement(text, node):
    totals = {"near_mib": 0, "far_mib": 0}
    for line in text.splitlines():
        if "file=/usr" not in line:
            for where, pages in re.findall(r" N(\d+)=(\d+)", line):
                mib = int(pages) * int(line.rpartition("=")[2]) / 1024
                totals["near_mib" if int(where) == node else "far_mib"] += mib
    return totals


# %% diagnose | wrong | takes any other node for the buffer's | should be 'neither'
def diagnose(upload_gbps, buffer_node, gpu_node):
    far_node = gpu_node if buffer_node == gpu_node else gpu_node ^ 1
    conditions = [(gpu_node, True), (far_node, True), (gpu_node, False)]
    best, far, busy = (np.median([upload_gbps(*each) for _ in range(9)]) for each in conditions)
    verdicts = [["neither", "contention"], ["placement", "both"]]
    return verdicts[int(far < 0.9 * best)][int(busy < 0.9 * best)]
