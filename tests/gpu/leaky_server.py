"""A server that is healthy for six seconds. Then its cache grows, and each request takes longer."""

import time

import torch

query = torch.randn(8, 16, 1, 128, device="cuda", dtype=torch.bfloat16)
cache = block = torch.randn(8, 16, 2048, 128, device="cuda", dtype=torch.bfloat16)
began = None
while not began or time.monotonic() < began + 14:
    with torch.cuda.nvtx.range("request"):
        state = query
        for _ in range(24):
            state = torch.softmax(state @ cache.transpose(2, 3), -1) @ cache
        state[0, 0, 0, 0].item()
    if not began:
        began = time.monotonic()
        print("ready", flush=True)
    if time.monotonic() > began + 5 + cache.shape[2] // 2048:
        cache = torch.cat([cache, block], 2)
    time.sleep(0.005)
