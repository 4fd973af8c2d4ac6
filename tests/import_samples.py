"""Small files that between them take most paths through every importer, by name."""

import contextlib
import gzip
import json
import sqlite3
import struct
import tempfile

import foreign
from foreign import event, global_tid, label, message, span, varint


def as_json(value):
    return json.dumps(value, separators=(",", ":")).encode()


def v8_profile():
    def node(number, name, **more):
        frame = {"functionName": name, "url": "a.js", "lineNumber": 4}
        return {"id": number, "callFrame": frame, **more}

    nodes = [node(1, "(root)", children=[2, 4]), node(2, "f"), node(3, "", parent=2)]
    samples = {"samples": [3, 2, 4], "timeDeltas": [10, 20, 5], "startTime": 7}
    return {"nodes": [*nodes, node(4, "(idle)")], **samples}


def traces():
    device = {"id": 0, "name": "GPU", "warpSize": 32, "maxThreadsPerMultiprocessor": 2048}
    memory = {"Device Id": 1, "Total Allocated": 512, "Total Reserved": 2048}
    details = "regs:32 static_shared:64 dynamic_shared:0 grid:8,2,1 block:128,1,1"
    frames = {
        "a": {"name": "main", "category": "/app"},
        "b": {"parent": "a", "name": "f", "line": 3},
    }
    ours = {"host pid": 3, "dynamic shared memory": 8, "shared memory": 9, "graph node id": 2}
    times = {"BeginNs": "1000", "EndNs": "2500", "pid": "7", "tid": "8"}
    npu, cann = 70 << 10 | 417, 70 << 10 | 255
    documents = {
        "torch": {
            "deviceProperties": [device],
            "distributedInfo": {"rank": 1},
            "traceEvents": foreign.torch_events(steps=[30]),
            "baseTimeNanoseconds": 17 * 10**17,
            "host_name": "node",
        },
        "kineto": [
            span("Memset (Device)", 6, 1, "Memset", 2, "stream 9", bytes=4),
            span("hipLaunchKernel", 1, 1, "Runtime", "host", "43", correlation=1),
            span("cuInit", 1, 1, "cuda_driver", 5),
            span("range", 7, 1, "cuda_profiler_range", 2, 9, cycles=1.5e3),
            event("i", "[memory]", 3, args=memory),
            event("i", "[memory]", 4, args={"Device Id": 0, "Bytes": 8, "Device Type": 1}),
        ],
        "phases": [
            *(event(phase, "step 1", ts) for ts, phase in enumerate("BBEEEBIN?")),
            *(event(phase, "a", ts, id="0x1") for ts, phase in enumerate("bbeSF")),
            event("b", "a", 1, id2={"global": 1}),
            event("C", "heap", 3, id=1, args={"used": 1.5, "free": None}),
            span('é"\n😀', 0, 9, "net", **{"avg ms": 1, "detail": "a.h"}),
        ],
        "tensorflow1": [
            *(span(name, 1, 5, "Op", pid) for pid in (1, 2, 3) for name in ("Add", "MEMCPYHtoD")),
            label("/device:GPU:1/stream:all Compute", 1),
            label("/device:GPU:1/memcpy Compute", 2),
            label("/device:GPU:1/stream:13 Compute", 3),
        ],
        "tensorflow2": [
            *(label("/device:GPU:0", 1), label("Stream #14", 1, 14), label("Steps", 1, 9)),
            *(label("/host:CPU", 7), label("/device:TPU:0", 2), label("XLA Ops", 2, 1)),
            span("gemm", 5, 3, "", 1, 14, kernel_details=details, correlation_id="6"),
            span("MemcpyH2D", 2, 1, "", 1, 14, memcpy_details="size:400"),
            span("train 12", 2, 6, "", 1, 9),
            span("7", 3, 0.1, "", 1, 9, group_id="7"),
            span("dot", 2, 6, "", 2, step_num="3", hlo_category="all-reduce"),
            span("cuLaunchKernel", 1, 1, "", 7, correlation_id="6"),
        ],
        "rocprof": [
            *({}, label("CPU HIP API", 2), label("COPY", 1), label("GPU0", 6)),
            *(span("f", "1", "1", "", pid) | {"args": times} for pid in (1, 2, 6)),
            *(label("Markers and Ranges", 0), span("r", "1", "2", "", 0, 8)),
            span("hipMemcpy", "1", "1", "", 2) | {"args": times},
            *(event("s", "dep", 1, 2), event("t", "dep", 1, 1)),
            *(label("GPU", 3), span("k", "1", "1", "GPU", 3, cid=1)),
        ],
        "ascend": [
            span("MatMul", "100.001", 2.5, "", npu, 5, connection_id=8, **{"Task Type": "AI_CORE"}),
            span("aclnnMatMul", "99", 1, "", cann, 71, connection_id=8, level="acl"),
            *[span("Iteration 1", 1, 9, "Iteration Time", 10, 10, **{"Iteration ID": 1})] * 2,
            *(label("Ascend Hardware", npu), label("NPU 1", npu, key="labels")),
            *(label("CANN", cann), label("Model ID:4", 10, 10), label("Stream 2", npu, 5)),
        ],
        "samples": {
            "stackFrames": frames,
            "samples": [{"tid": 1, "ts": 1, "name": "cycles", "sf": "b", "weight": 3}],
            "traceEvents": [event("P", "", 1, sf="a", args={"weight_ns": 5, "rooted": 1})],
            "beginningOfTime": 17 * 10**14,
            "systemTraceEvents": "text",
        },
        "browser": [
            event("P", "Profile", 1, id=1, args={"data": {"startTime": 100}}),
            event("P", "ProfileChunk", 2, id=1, args={"data": {"cpuProfile": v8_profile()}}),
        ],
        "own": {
            "otherData": {"kymoprof": "1", "incomplete": True},
            "traceEvents": [
                span("a", 1, 2, "range", domain="d", style="start"),
                span("k", 1, 2, "kernel", untimed=1, **ours),
                event("B", "f", 1, cat="api_call", args={"unfinished": 1, "api": "mpi"}),
                event(
                    "b", "", 1, cat="kymoprof.iteration", args={"iteration": 1, "duration_ns": 5}
                ),
                event("C", "power", 1, args={"value": 3}, counter={"device": 0, "unit": "W"}),
            ],
        },
        "v8": v8_profile(),
    }
    return {f"{name}.json": as_json(document) for name, document in documents.items()}


def perfetto(*packets):
    return message(*((1, message((10, 1), *fields)) for fields in packets))


def entry(table, number, *fields):
    return table, message((1, number), *fields)


def track(*fields):
    return [(60, message(*fields))]


def track_event(time, kind, *fields):
    return [(8, time), (11, message((9, kind), *fields))]


def protobufs():
    clock = message((1, message((1, 64), (2, 100), (3, 1), (4, 10))))
    grid = message((10, b"grid"), (12, message((4, 8))), (12, message((4, 2))))
    arguments = (4, grid), (4, message((1, 1), (4, 7))), (4, message((10, b"type"), (6, b"x")))
    names = entry(1, 1, (2, b"kernel")), entry(2, 1, (2, b"gemm")), entry(3, 1, (2, b"stream"))
    events = perfetto(
        [(13, 1), (12, message(*names)), (6, clock)],
        [(59, message((58, 64), (11, message((11, 2)))))],
        track((1, 1), (3, message((1, 5), (6, b"app"), (8, b"rank 2")))),
        track((1, 2), (5, 1), (4, message((1, 5), (2, 6), (5, b"main")))),
        track((1, 3), (5, 1), (2, b"power"), (8, message((6, b"W")))),
        track((1, 4), (3, message((1, 9), (8, b"device 1")))),
        track_event(1, 1, (23, b"step 1"), (22, b"range")),
        track_event(1, 1, (10, 1), (3, 1), *arguments),
        track_event(2, 2),
        track_event(3, 3, (23, b"mark"), (11, 4)),
        track_event(4, 4, (11, 3), (30, 7)),
        [(50, b"packed")],
    )
    tables = [
        *(entry(5, 1, (2, b"_Z1fv")), entry(17, 1, (2, b"/app")), entry(19, 1, (7, 1))),
        *(entry(6, 1, (2, 1), (3, 1)), entry(7, 1, (2, 1), (2, varint(1) + varint(2)))),
    ]
    timebase = message((12, message((1, message((4, 10), (10, b"cycles"))))))
    sample = [(8, 5), (66, message((1, 0), (2, 5), (3, 6), (4, 1), (6, 1000)))]
    heap = [("alloc_objects", "count"), ("alloc_space", "bytes")]
    return {
        "events.pftrace": events,
        "samples.pftrace": perfetto([(12, message(*tables))], sample, [(59, timebase)], sample),
        "cpu.pprof": gzip.decompress(foreign.cpu_pprof()) + message((9, 17 * 10**17), (10, 9)),
        "heap.pprof": foreign.pprof(heap, [([1, 2], [2, 4096]), ([3], [1, 0])]),
    }


def stacks():
    lines = "\t 115f inner\n  a.c:4 (inlined)\n\t 115f outer (/app)\n  a.c:5\n\n|4   return x;\n"
    lost = "app 7 1.6: PERF_RECORD_LOST lost 5\n\t 1 a (/b)\n"
    texts = {
        "chains.txt": foreign.PERF_SCRIPT,
        "lines.txt": "# hostname : node\napp 7 U 1.5: cycles:\n" + lines + lost,
        "flat.txt": "app 7 [001] 20 cycles:  4005d0 add<int (*)(int)>+0x10 (/bin/app)\n" * 2,
        "bare.txt": "\t4005d0 f (/bin/app)\n\t4005d1 _RNvC1a1f (/bin/app)\n\n",
        "folded.txt": "# note\n" + foreign.FOLDED + "a;b 0.5\n",
    }
    legacy = {f"legacy-{word}.prof": foreign.gperftools(word) for word in "QI"}
    return {name: text.encode() for name, text in texts.items()} | legacy


def sheets():
    calls = '103.0,1.5,,,,,,,,,,,,,,,,"cudaLaunchKernel (add(int) [112])"\n==77== Warning: lost\n'
    texts = {
        "gpu.csv": foreign.NVPROF_CSV + calls,
        "gpu.txt": foreign.NVPROF_TEXT,
        "memory.csv": "Start,Duration,Throughput,Unified Memory,SrcMemType,Device,Name\n"
        "1s,2us,,4KB,Pinned,Tesla,[Unified Memory Memcpy HtoD]\n",
        "details.csv": foreign.NCU_CSV,
        "raw.csv": "ID,Process ID,Kernel Name,gpu__time_duration.sum\n,,,ms\n0,9,add,1.5\n" * 2,
        "summary.csv": "Kernel Name;Invocations;Metric Name;Average\na;14;x;1.024\nb;1;x;0,5\n",
        "op_summary.csv": foreign.OP_SUMMARY.replace("MatMul", '"Mat\n""Mul"""'),
        "kernel_details.csv": "Step Id\tName\tAccelerator Core\tStart Time(us)\tDuration(us)\n"
        "1\tAdd\tAI_CORE\t5\t2\n1\tMul\tAI_CORE\t8\t2\n",
        "step_trace.csv": "Device_id,Iteration ID,Iteration End(us),Iteration Time(us),Model ID\n"
        "0,1,50\t,5,9\n",
        "step_trace_time.csv": "Step|Computing|Stage|Bubble\n1|2|3.5|1\n",
    }
    return {name: text.encode() for name, text in texts.items()}


def tables_of(make):
    """Returns the tables that one of foreign.py's builders writes, in the form for
    `foreign.database`."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(sqlite3.connect(make(f"{folder}/db"))) as connection,
    ):
        tables = {}
        for (name,) in connection.execute("SELECT name FROM sqlite_master"):
            rows = connection.execute(f"SELECT * FROM {name}")
            tables[name] = [" ".join(column[0] for column in rows.description), *rows]
        return tables


def databases():
    """Returns the sample databases, each as its tables."""
    thread, process, place = global_tid(50, 51), global_tid(50, 0), "process tid source"
    steps = ["model_id index_id step_start step_end iter_id", (1, 1, 10, 20, 1)]
    activity = "CUPTI_ACTIVITY_KIND_"
    return {
        "nsys.sqlite": tables_of(foreign.nsys),
        "nsys-run.sqlite": {
            "StringIds": ["id value", (1, "main")],
            "SCHED_EVENTS": ["start globalTid isSchedIn cpu", (1, thread, 1, 0), (5, thread, 0, 0)],
            "ThreadNames": ["globalTid nameId", (thread, 1)],
            "PROCESSES": ["globalPid name", (process, "app")],
            "META_DATA_CAPTURE": ["name value", ("PROCESS_0:COMMAND", "my app")],
            "TARGET_INFO_GPU": ["id name smCount", (0, "GPU", 80)],
            "TARGET_INFO_SESSION_START_TIME": ["utcEpochNs", (17 * 10**17,)],
            f"{activity}MEMSET": ["start end bytes", (1, 2, 3)],
            f"{activity}GRAPH_TRACE": ["start", (1,)],
        },
        "run.nvvp": tables_of(foreign.nvprof),
        "names.nvvp": {
            "StringTable": ["_id_ value", (1, "app")],
            f"{activity}NAME": ["objectKind objectId name", (1, struct.pack("<2I", 6, 7), 1)],
            f"{activity}DEVICE": ["id name uuid", (0, 1, bytes(range(16)))],
            f"{activity}DRIVER": ["cbid start end processId threadId", (307, 1, 2, 6, 7)],
            f"{activity}MEMCPY": ["start end copyKind srcKind", (1, 2, 1, 1), (1, 2, 1, 2)],
        },
        "msprof.db": tables_of(foreign.ascend_database),
        "torch_npu.db": {
            "STRING_IDS": ["id value", (1, "a")],
            "NPU_INFO": ["id name", (0, 1)],
            "HOST_INFO": ["hostName", ("node",)],
            "TASK_PMU_INFO": ["globalTaskId name value", (1, 1, 0.5)],
            "PYTORCH_API": ["globalTid startNs endNs type name", (7, "1", "2", 3, 1)],
            "ENUM_API_TYPE": ["id name", (3, "op")],
            "MSTX_EVENTS": ["globalTid startNs endNs eventType message", (7, 1, 2, 1, 1)],
            "AICORE_FREQ": ["deviceId timestampNs freq", (0, 1, "800")],
            "NPU_MEM": ["deviceId timestampNs hbm type", (0, 1, 64, 1)],
        },
        "step_trace.db": {"step_trace_data": steps, "StepTime": steps},
        "own-tree.sqlite": {
            "sources": ["source exit_status complete clock_error_ns", (0, 3, 0, 0), (1, 0, 1, 0)],
            "stack_nodes": [
                "stack_id parent_id function module file line inlined",
                (1, None, "g", "a", None, None, 0),
                (2, 1, "f", "a", "f.c", 4, 1),
                (3, 2, "h", "b", None, None, 0),
            ],
            "stored_samples": [
                f"{place} time_ns kind weight_ns stack_id",
                (1, 6, 0, 7, "cpu", 9, 3),
            ],
            "stored_heap_sites": ["process source stack_id allocations", (2, 1, 2, 3)],
            "gaps": ["source start_ns duration_ns cause lost_events", (0, 2, 3, "no_space", 4)],
        },
        "own.sqlite": {
            "sources": [
                "source command rank complete start_ns end_ns collected_at clock_error_ns",
                (0, "app", 0, 1, 0, 90, "2023-11-14T22:13:20Z", 0),
                (1, "app", 1, 0, 5, 99, None, 0),
            ],
            "processes": ["process pid command source", (1, 5, "app", 0), (2, 5, "app", 1)],
            "threads": [f"{place} name", (1, 6, 0, "main")],
            "devices": ["device name source", (0, "GPU", 1)],
            "coverage": ["process collector status source", (1, "cpu", "collected", 0)],
            "frames": [
                "stack_id function module inlined source",
                (1, "f", "a", 1, 0),
                (1, "g", "a", 0, 0),
            ],
            "samples": [f"{place} time_ns kind weight_ns stack_id", (1, 6, 0, 7, "cpu", 9, 1)],
            "ranges": [f"{place} start_ns duration_ns depth name", (2, 6, 1, 7, 9, 0, "a")],
            "calls": [f"{place} start_ns duration_ns name", (2, 6, 1, 7, 9, "a")],
            "thread_states": [f"{place} start_ns duration_ns state", (2, 6, 1, 7, 9, "running")],
            "kernels": ["process source device start_ns duration_ns", (2, 1, 0, 7, 9)],
            "counters": ["process source time_ns name value", (2, 1, 7, "power", 1.5)],
            "heap_sites": ["process source stack_id allocations", (1, 0, 1, 3)],
        },
    }
