"""breakdowns.py FOLDER: prints what Holistic Trace Analysis makes of a folder of traces, as JSON."""

import json
import sys

from hta.trace_analysis import TraceAnalysis

analysis = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
times = analysis.get_temporal_breakdown(visualize=False)
kinds, _ = analysis.get_gpu_kernel_breakdown(visualize=False)
ranks = sorted(times["rank"])
idle, _ = analysis.get_idle_time_breakdown(ranks=ranks, visualize=False)
launches = analysis.get_cuda_kernel_launch_stats(ranks=ranks, visualize=False)
result = {
    "non_compute_us": dict(
        zip(map(str, times["rank"]), map(float, times["non_compute_time(us)"]), strict=True)
    ),
    "kinds": list(kinds["kernel_type"]),
    "idle_ranks": sorted(set(map(int, idle["rank"]))),
    "launches": [len(launches[rank]) for rank in ranks],
}
print(json.dumps(result))
