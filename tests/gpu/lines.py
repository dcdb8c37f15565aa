"""Programs whose lines the checks know by their `# line:` comments. The argument names one."""

import contextlib
import json
import sys

STEPS = 5


def mistakes():
    """Trains a Llama with needless trips to the host. With `profiled`, it prints torch.profiler's times."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    batch, length, words = 8, 1024, 32000
    sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 8, "vocab_size": words}
    config = LlamaConfig(**sizes, num_attention_heads=16, num_key_value_heads=4, use_cache=False)
    with torch.device("cuda"):
        model = LlamaForCausalLM(config)
        tokens = torch.randint(0, words, (batch, length))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step():
        torch.ones(length, length).tril().to("cuda")  # line: mask
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(input_ids=tokens, labels=tokens).loss  # line: model
        loss.item()  # line: item
        with torch.cuda.nvtx.range("backward"):
            loss.backward()
        for parameter in model.parameters():
            parameter.grad.norm().cpu()  # line: norms
        optimizer.step()
        optimizer.zero_grad()

    step()
    torch.cuda.synchronize()
    profiler = torch.profiler.profile() if "profiled" in sys.argv else contextlib.nullcontext()
    with profiler as profile, torch.cuda.nvtx.range("steps"):
        for _ in range(STEPS):
            step()
        torch.cuda.synchronize()
    if profile:
        events = [
            event for event in profile.key_averages() if event.key.startswith(("aten::", "Memcpy HtoD"))
        ]
        print(json.dumps({event.key: event.self_device_time_total * 1e3 for event in events}))


def shapes():
    import torch

    a, b = torch.ones(3, 5, device="cuda"), torch.ones(5, 7, device="cuda")
    torch.mm(a, b)  # line: mm


def compiled():
    import torch

    layers = [torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.Linear(256, 256), torch.nn.LayerNorm(256)]
    model = torch.compile(torch.nn.Sequential(*layers).cuda(), mode="reduce-overhead")
    x = torch.randn(64, 256, device="cuda")
    for _ in range(4 + STEPS):
        torch.compiler.cudagraph_mark_step_begin()
        model(x).sum().backward()  # line: compiled
        model.zero_grad()
    torch.cuda.synchronize()


def jax():
    import jax
    from jax import numpy

    @jax.jit
    def model(x, weights):
        for index, weight in enumerate(weights):
            with jax.named_scope(f"layer{index}"):
                x = x @ weight  # line: dot
                x = numpy.sort(x)  # line: sort
        return x

    x = numpy.ones((256, 256))
    for _ in range(STEPS):
        model(x, [x] * 6).block_until_ready()


def new_shapes():
    """Nothing is compiled again, but each new length gets a graph of its own."""
    import torch

    layers = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU()).cuda()
    model = torch.compile(layers, mode="reduce-overhead", dynamic=True)
    batches = [torch.randn(300 + length, 256, device="cuda") for length in range(8)]
    for step in range(20 * len(batches)):
        with torch.no_grad():
            model(batches[step // 20]).sum().item()  # line: new-shapes


globals()[sys.argv[1]]()
