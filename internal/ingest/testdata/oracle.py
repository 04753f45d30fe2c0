"""Print, as JSON, the events of a trace, read with Python's own libraries and by brute force."""

import csv
import decimal
import gzip
import io
import json
import re
import sqlite3
import sys


def kernel(name, begin, end, **more):
    name = re.sub(r"( \[clone \.kd\]| \(\.kd\)|\.kd)$", "", name)
    return {"Name": name, "BeginNs": int(decimal.Decimal(begin)), "EndNs": int(decimal.Decimal(end)), **more}


def resources(*values):
    keys = ["VGPRs", "AGPRs", "SGPRs", "LDSBytes", "ScratchBytes"]
    return dict(zip(keys, map(int, values), strict=True))


def from_csv(data):
    kernels = {}
    for row in csv.DictReader(io.StringIO(data.decode())):
        row = {key.lower(): value for key, value in row.items()}

        def cell(*keys, row=row):
            return next((row[key] for key in keys if key in row), 0)

        def size(stem, old, row=row):
            return [int(row.get(f"{stem}_{axis}", cell(stem, old) if axis == "x" else 1)) for axis in "xyz"]

        begin = cell("start_timestamp", "beginns")
        kernels[cell("dispatch_id", "index"), begin] = kernel(
            cell("kernel_name", "kernelname"), begin, cell("end_timestamp", "endns"),
            TID=int(cell("thread_id", "tid")), Queue=int(cell("queue_id", "queue-id")),
            LaunchNs=int(cell("dispatchns")), Grid=size("grid_size", "grd"), Workgroup=size("workgroup_size", "wgr"),
            Resources=resources(
                cell("vgpr_count", "arch_vgpr"), cell("accum_vgpr_count", "accum_vgpr"), cell("sgpr_count", "sgpr"),
                cell("lds_block_size", "group_segment_size", "lds_per_workgroup", "lds"),
                cell("scratch_size", "private_segment_size", "scratch_per_workitem", "scr")))
    return {"Kernels": list(kernels.values())}


def from_database(data):
    db = sqlite3.connect(":memory:")
    db.deserialize(data)
    rows = db.execute("""
        SELECT display_name, k.start, k.end, k.tid, queue_id, grid_size_x, grid_size_y, grid_size_z,
            workgroup_size_x, workgroup_size_y, workgroup_size_z,
            arch_vgpr_count, accum_vgpr_count, sgpr_count, k.group_segment_size, k.private_segment_size
        FROM rocpd_kernel_dispatch k JOIN rocpd_info_kernel_symbol s ON s.id = kernel_id""")
    return {"Kernels": [
        kernel(*r[:3], TID=r[3], Queue=r[4], Grid=r[5:8], Workgroup=r[8:11], Resources=resources(*r[11:]))
        for r in rows]}


def from_rocprof(process):
    symbols = {s["kernel_id"]: s for s in process["kernel_symbols"]}
    kernels = []
    for r in process["buffer_records"]["kernel_dispatch"]:
        info = r["dispatch_info"]
        s = symbols[info["kernel_id"]]
        kernels.append(kernel(
            s["formatted_kernel_name"], r["start_timestamp"], r["end_timestamp"],
            TID=r["thread_id"], Queue=info["queue_id"]["handle"],
            Grid=[info["grid_size"][axis] for axis in "xyz"],
            Workgroup=[info["workgroup_size"][axis] for axis in "xyz"],
            Resources=resources(s["arch_vgpr_count"], s["accum_vgpr_count"], s["sgpr_count"],
                                info["group_segment_size"], info["private_segment_size"])))
    return {"Kernels": kernels}


def from_torch(trace):
    def of(*categories):
        return [e for e in trace["traceEvents"] if e["ph"] == "X" and e.get("cat") in categories]

    def span(e):
        begin = trace.get("baseTimeNanoseconds", 0) + int(e["ts"] * 1000)
        return {"Name": e["name"], "BeginNs": begin, "EndNs": begin + int(e["dur"] * 1000)}

    calls = {e["args"]["correlation"]: e for e in of("cuda_runtime")}
    operators = {e["args"]["External id"]: e["name"] for e in of("cpu_op", "user_annotation")}
    kernels = []
    for e in of("kernel"):
        k = kernel(*span(e).values(), Queue=e["args"]["stream"],
                   Operator=operators.get(e["args"].get("External id"), ""))
        if call := calls.get(e["args"]["correlation"]):
            args = call["args"] | e["args"]  # with rocprofiler-sdk, the kernel has its sizes too
            block, grid = (args.get(key, [0, 0, 0]) for key in ("block", "grid"))
            if "rocprofiler-sdk_version" in trace:  # the one such file has them swapped: see SOURCES.md
                block, grid = grid, block
            elif call["name"] != "hipExtModuleLaunchKernel":
                grid = [groups * items for groups, items in zip(grid, block, strict=True)]
            k.update(TID=call["tid"], LaunchNs=span(call)["BeginNs"], Grid=grid, Workgroup=block,
                     Resources={"LDSBytes": args.get("shared memory", 0)})
        kernels.append(k)
    return {
        "Kernels": kernels,
        "Markers": [{**span(e), "TID": e["tid"]} for e in of("user_annotation")],
        "Operators": [{**span(e), "TID": e["tid"]} for e in of("cpu_op")],
        "Copies": [{**span(e), "Bytes": e["args"].get("bytes", 0)} for e in of("gpu_memcpy", "gpu_memset")],
    }


def read(path):
    with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
        data = file.read()
    if ".csv" in path:
        return from_csv(data)
    if ".db" in path:
        return from_database(data)
    trace = json.loads(data, parse_float=decimal.Decimal)
    return from_torch(trace) if "traceEvents" in trace else from_rocprof(trace["rocprofiler-sdk-tool"][0])


json.dump([read(path) for path in sys.argv[1:]], sys.stdout)
