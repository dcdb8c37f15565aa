"""Two ranks that train with NCCL, started as the argument says: by `torchrun`, by `lightning`, or by `spawn`.

The second is slow to load each batch. In the end it skips a collective, and the job hangs.
"""

import os
import socket
import sys
import time

import torch
import torch.distributed as dist

STEPS = 40


def connect_as(rank):
    """NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts."""
    os.environ |= {"NCCL_HOSTID": f"rank{rank}", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}


def load(rank):
    time.sleep(0.04 if rank == 1 else 0.002)  # line: slow
    return torch.ones(256, 256, device="cuda")


def finish(rank):
    part = torch.ones(1000, device="cuda")
    dist.all_gather_into_tensor(torch.empty(2000, device="cuda"), part)
    exchange = [dist.P2POp(dist.isend, part[:300], 1 - rank), dist.P2POp(dist.irecv, part[300:600], 1 - rank)]
    dist.batch_isend_irecv(exchange)
    torch.cuda.synchronize()
    if rank == 0:
        dist.all_reduce(part[:123])  # line: skipped
        torch.cuda.synchronize()
    time.sleep(60)


def train(rank, address=None):
    connect_as(rank)
    dist.init_process_group("nccl", init_method=address, rank=rank, world_size=2)
    for _ in range(STEPS):
        batch = load(rank)
        dist.all_reduce((batch @ batch).tanh())
        torch.cuda.synchronize()
    finish(rank)


def with_lightning():
    from lightning.pytorch import LightningModule, Trainer, strategies
    from lightning.pytorch.plugins.environments import LightningEnvironment

    class Model(LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(256, 256, bias=False)

        def training_step(self, _):
            torch.cuda.synchronize()
            return self.layer(load(self.global_rank)).tanh().sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 1e-3)

        def on_train_end(self):
            finish(self.global_rank)

    connect_as(os.environ.get("LOCAL_RANK", 0))
    strategy = strategies.DDPStrategy(
        parallel_devices=[torch.device("cuda:0")] * 2,
        cluster_environment=LightningEnvironment(),
    )
    Trainer(strategy=strategy, max_epochs=1, barebones=True).fit(Model(), list(range(STEPS)))


if __name__ == "__main__":
    if sys.argv[1] == "torchrun":
        train(int(os.environ["RANK"]))
    elif sys.argv[1] == "lightning":
        with_lightning()
    else:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        torch.multiprocessing.spawn(train, (f"tcp://127.0.0.1:{port}",), nprocs=2)
