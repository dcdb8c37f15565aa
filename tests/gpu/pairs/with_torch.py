"""`with_torch.py NAME` has one flaw, at its `# line:` comment. `with_torch.py NAME mended` has none."""

import time

import numpy
import torch
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset
from turn import run_pair

ROWS, WIDTH = 65536, 1024

torch.set_num_threads(4)
# Equal rows and sparse weights draw little power, so the GPU is not throttled.
features = torch.linspace(-1, 1, WIDTH, device="cuda").bfloat16().repeat(ROWS, 1)
weight = torch.eye(WIDTH, device="cuda", dtype=torch.bfloat16)


def model(x, layers=12):
    """A layer takes about 0.4 ms on an H100, far longer than its launches."""
    for _ in range(layers):
        x = functional.layer_norm(functional.gelu(x @ weight), [WIDTH])
    return x


def features_with(rows):
    return (features.view(-1, *rows.shape) + rows).view(ROWS, WIDTH)


def item(is_mended):
    tensors = [torch.ones(4 << 20, device="cuda") for _ in range(64)]

    def norms():
        if is_mended:
            return torch.stack([torch.linalg.vector_norm(tensor) for tensor in tensors])
        return [torch.linalg.vector_norm(tensor).item() for tensor in tensors]  # line: item

    def step(_):
        model(features)
        norms()

    return step, 80


def host_tensor(is_mended):
    made_once = torch.randn(1024, WIDTH // 2, device="cuda")

    def step(_):
        noise = made_once if is_mended else torch.randn(1024, WIDTH // 2).to("cuda")  # line: host-tensor
        model(features_with(noise.view(-1, WIDTH).bfloat16()))[0, 0].item()

    return step, 80


class Samples(Dataset):
    def __len__(self):
        return 10_000

    def __getitem__(self, index):
        # As a read from remote storage would.
        time.sleep(0.0025)  # line: loader
        return numpy.full(WIDTH, index % 7 / 7, numpy.float32)


def loader(is_mended):
    # Arrays come from the workers through a pipe. Tensors would need shared memory.
    batches = iter(DataLoader(Samples(), 2, num_workers=6 if is_mended else 0, collate_fn=numpy.stack))
    optimizer = torch.optim.SGD([weight.requires_grad_()], 1e-4)

    def step(_):
        batch = torch.from_numpy(next(batches)).to("cuda", non_blocking=True)
        functional.mse_loss(model(features_with(batch.bfloat16()), 3), features).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step, 90


def pageable(is_mended):
    batch = torch.ones(ROWS // 4, WIDTH, dtype=torch.bfloat16, pin_memory=is_mended)

    def step(_):
        rows = batch.to("cuda", non_blocking=is_mended)  # line: pageable
        model(features_with(rows), 10)

    return step, 80


def empty_cache(is_mended):
    def step(_):
        model(features, 7)
        if not is_mended:
            torch.cuda.empty_cache()  # line: empty-cache

    return step, 120


def tiny_ops(is_mended):
    start = torch.zeros(512, WIDTH, device="cuda", dtype=torch.bfloat16)

    def settle():
        state = start
        for _ in range(110):
            state = (state * 0.9 + 0.1).tanh()  # line: tiny-ops
        return state

    if is_mended:
        settle()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            settled = settle()

    def step(_):
        if is_mended:
            graph.replay()
        model(features_with(settled if is_mended else settle()))[0, 0].item()

    return step, 70


PAIRS = {
    "item": item,
    "host-tensor": host_tensor,
    "loader": loader,
    "pageable": pageable,
    "empty-cache": empty_cache,
    "tiny-ops": tiny_ops,
}
run_pair(PAIRS, lambda _: torch.cuda.synchronize())
