"""The PyTorch models of the checks and the benchmark."""

CONTEXT = 16


def transformer():
    import torch

    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).cuda().bfloat16()
    optimizer = torch.optim.AdamW(model.parameters())

    def tokens(batch, length):
        return torch.randn(batch, length, 512, device="cuda", dtype=torch.bfloat16)

    def train(x):
        loss = model(x).float().square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    def graph_of(x):
        graph = torch.cuda.CUDAGraph()
        model.eval()
        with torch.no_grad():
            model(x)
            with torch.cuda.graph(graph):
                output = model(x)
        return graph, output

    return torch, tokens, train, graph_of


def decoder():
    """A step that decodes one token, with a cache, in a model of GPT-2's shape with random weights."""
    import torch
    from torch.nn import functional

    def weights(*shape):
        return torch.randn(*shape, device="cuda", dtype=torch.bfloat16) / 30

    words, caches = weights(50257, 768), weights(12, 2, 12, CONTEXT, 64)
    layers = [
        [weights(*shape) for shape in [(768, 2304), (768, 768), (768, 3072), (3072, 768)]] for _ in caches
    ]
    tokens = [0]

    def step():
        if len(tokens) > CONTEXT:
            del tokens[1:]
        x, length = words[tokens[-1]][None], len(tokens)
        for (mix, out, up, down), cache in zip(layers, caches, strict=True):
            parts = (functional.layer_norm(x, [768]) @ mix).view(3, 12, 1, 64)
            cache[:, :, length - 1 : length] = parts[1:]
            x = (
                x
                + functional.scaled_dot_product_attention(parts[0], *cache[:, :, :length]).view(1, 768) @ out
            )
            x = x + functional.gelu(functional.layer_norm(x, [768]) @ up) @ down
        tokens.append((x @ words.T).argmax().item())

    return step


def hugging_face():
    """A training step and the generation of four tokens, of a Llama so small that both are launch-bound."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 512, "intermediate_size": 1408, "num_hidden_layers": 4, "vocab_size": 8000}
    with torch.device("cuda"):
        model = LlamaForCausalLM(LlamaConfig(**sizes, num_attention_heads=8)).bfloat16()
        tokens = torch.randint(3, 8000, (2, 64))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5)
    mask, lengths = torch.ones_like(tokens), {"min_new_tokens": 4, "max_new_tokens": 4}

    def train():
        model(input_ids=tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    def generate():
        model.generate(tokens, attention_mask=mask, do_sample=False, pad_token_id=0, **lengths)

    return train, generate
