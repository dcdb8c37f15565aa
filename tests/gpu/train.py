"""A small training loop that prepares each batch on the host, as many do."""

import torch
from torch.cuda import nvtx

layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(30):
    with nvtx.range("step"):
        with nvtx.range("load batch"):
            batch = torch.randn(32, 256, 512).cuda()
        with nvtx.range("forward"):
            loss = model(batch).square().mean()
        with nvtx.range("backward"):
            loss.backward()
        with nvtx.range("update"):
            optimizer.step()
            optimizer.zero_grad()
            loss.item()
