"""Loops that count and time their own steps. The argument names one, which takes turns as the pairs do."""

import statistics
import sys
import time

from models import transformer
from pairs.turn import WARM_UP, answer, differences, take_turn, wait_for_turn

# With so many words, the GPU takes longer for a training step than a slow host does to launch it.
WORDS = 64000


def run(step, wait, steps, each_waits=False):
    """Unless each step waits for the GPU, the host knows only the mean."""
    total, each = take_turn(step, wait, steps)
    median = statistics.median_low(each) if each_waits else total // steps
    answer(steps=steps + 2 * WARM_UP, total_ns=total, median_ns=median)


def pytorch():
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(4)
    return torch, lambda _: torch.cuda.synchronize()


def llama(torch):
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 4, "vocab_size": WORDS}
    with torch.device("cuda"):
        return LlamaForCausalLM(LlamaConfig(**sizes, num_attention_heads=16))


def training():
    torch, wait = pytorch()
    # Its cache stays on. Without one, each forward pass waits for the GPU to look for packed sequences.
    model = llama(torch)
    tokens = torch.randint(0, WORDS, (8, 1024), device="cuda")
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step(_):
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(input_ids=tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    run(step, wait, 100)


def flax():
    import jax
    import optax
    from flax import linen
    from jax import numpy

    class Model(linen.Module):
        @linen.compact
        def __call__(self, x):
            for _ in range(2):
                hidden = linen.Dense(2048, dtype=numpy.bfloat16)(linen.LayerNorm()(x))
                x = x + linen.Dense(1024, dtype=numpy.bfloat16)(linen.gelu(hidden))
            return x

    model, optimizer = Model(), optax.adamw(1e-4)
    # Equal rows draw little power, so the GPU is not throttled.
    batch = numpy.tile(numpy.linspace(-1, 1, 1024), (32768, 1))
    weights = jax.jit(model.init)(jax.random.key(0), batch)
    state = weights, jax.jit(optimizer.init)(weights)

    @jax.jit
    def update(weights, moments, batch):
        gradients = jax.grad(lambda weights: numpy.square(model.apply(weights, batch)).mean())(weights)
        changes, moments = optimizer.update(gradients, moments, weights)
        return optax.apply_updates(weights, changes), moments

    def step(_):
        nonlocal state
        state = update(*state, batch)
        return state

    run(step, jax.block_until_ready, 200)


def generate():
    from transformers import LogitsProcessor, LogitsProcessorList

    torch, wait = pytorch()
    model = llama(torch).eval()
    prompt = torch.randint(3, WORDS, (1, 16), device="cuda")
    moments = []

    class Clock(LogitsProcessor):
        def __call__(self, input_ids, scores):
            moments.append(time.perf_counter_ns())
            return scores

    for tokens in (WARM_UP, 200):
        start = time.perf_counter_ns()
        output = model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=False,
            min_new_tokens=tokens,
            max_new_tokens=tokens,
            pad_token_id=0,
            logits_processor=LogitsProcessorList([Clock()]),
        )
        wait(output)
        if tokens == WARM_UP:
            wait_for_turn()
    total, each = time.perf_counter_ns() - start, differences(moments[WARM_UP:])
    answer(steps=len(moments), total_ns=total, median_ns=statistics.median_low(each))


def replay():
    _, wait = pytorch()
    _, tokens, _, graph_of = transformer()
    # Zeros draw little power, so the GPU is not throttled.
    batch = tokens(32, 512).zero_()
    graph, _ = graph_of(batch)
    run(lambda _: graph.replay(), wait, 200)


def server():
    """Its cache grows in the last 40% of the run, until a request takes 1.6 times as long."""
    torch, wait = pytorch()
    requests, rows = 400, 65536
    cache = torch.ones(2 * rows, 1024, device="cuda")
    products, query = torch.empty_like(cache), torch.ones(1024, device="cuda")

    def step(number):
        growth = max(0, number / requests - 0.6) / 0.4
        used = int(rows * (1 + 0.6 * growth))
        for _ in range(20):
            scores = torch.mul(cache[:used], query, out=products[:used]).sum(1)
        scores[0].item()
        time.sleep(0.005)  # Until the next request.

    run(step, wait, requests, each_waits=True)


globals()[sys.argv[1]]()
