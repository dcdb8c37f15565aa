"""Data-parallel training under torchrun, with the backend that its argument names. The last rank is
slow to load each batch, unless a second argument is given."""

import os
import sys
import time

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
# NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts.
os.environ |= {
    "NCCL_HOSTID": f"rank{rank}",
    "NCCL_SOCKET_IFNAME": "lo",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
}
torch.cuda.set_device(rank % torch.cuda.device_count())
dist.init_process_group(sys.argv[1])
weights = torch.ones(256, 256, device="cuda")
for step in range(30):
    with torch.cuda.nvtx.range(f"ProfilerStep#{step}"):
        time.sleep(0.03 if rank == dist.get_world_size() - 1 and len(sys.argv) == 2 else 0.005)
        gradient = (weights @ weights).tanh()
        dist.all_reduce(gradient)
        weights -= gradient / 100
        torch.cuda.synchronize()
dist.destroy_process_group()
