"""A transformer block whose norms, attention and MLP are the kernels of the other examples. It needs torch.

Each kernel is wrapped as a custom operator, with a fake that gives only the result's shape. So the block is an
ordinary module on the `npu` device, which compiles into one graph and can be captured and replayed.
"""

import torch
import torch.nn.functional as F
from flash_attention import HEAD, flash_attention
from layer_norm import EPSILON, layer_norm
from matmul import matmul
from matmul_silu import DEPTH, matmul_silu

TOKENS, WIDTH, HEADS = 256, DEPTH, 2
CORES = 4


@torch.library.custom_op("example::norm", mutates_args=(), device_types="npu")
def norm(x: torch.Tensor, gamma: torch.Tensor, beta: torch.Tensor) -> torch.Tensor:
    out = x.new_empty(x.shape)
    layer_norm[None, CORES](x.contiguous(), gamma[None], beta[None], out)
    return out


@torch.library.custom_op("example::attend", mutates_args=(), device_types="npu")
def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    out = q.new_empty(q.shape)
    flash_attention[None, CORES](q.contiguous(), k.contiguous(), v.contiguous(), out, True)
    return out


def empty_product(x, weight):
    return x.new_empty((x.shape[0], weight.shape[1]), dtype=torch.float32)


@torch.library.custom_op("example::project", mutates_args=(), device_types="npu")
def project(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    out = empty_product(x, weight)
    matmul[None, CORES](x.contiguous(), weight, out)
    return out


@torch.library.custom_op("example::gate", mutates_args=(), device_types="npu")
def gate(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    out = empty_product(x, weight)
    matmul_silu[None, CORES](x.contiguous(), weight, out)
    return out


norm.register_fake(lambda x, gamma, beta: x.new_empty(x.shape))
attend.register_fake(lambda q, k, v: q.new_empty(q.shape))
project.register_fake(empty_product)
gate.register_fake(empty_product)


class Block(torch.nn.Module):
    """Causal attention and a gated MLP, each after a norm and around a residual."""

    gammas: torch.Tensor
    betas: torch.Tensor

    def __init__(self):
        super().__init__()
        shapes = {"qkv": (WIDTH, 3 * HEADS * HEAD), "merge": (HEADS * HEAD, WIDTH)}
        shapes |= dict.fromkeys(("gate", "up", "down"), (WIDTH, WIDTH))
        for name, (rows, cols) in shapes.items():
            self.register_buffer(name, (torch.randn(rows, cols) / rows**0.5).half())
        self.register_buffer("gammas", torch.normal(1, 0.1, (2, WIDTH)).half())
        self.register_buffer("betas", torch.normal(0, 0.1, (2, WIDTH)).half())

    def forward(self, x):
        qkv = project(norm(x, self.gammas[0], self.betas[0]), self.qkv).half()
        heads = attend(*qkv.view(-1, 3, HEADS, HEAD).permute(1, 2, 0, 3))
        x = x + project(heads.transpose(0, 1).flatten(1), self.merge).half()
        hidden = norm(x, self.gammas[1], self.betas[1])
        return x + project((gate(hidden, self.gate) * project(hidden, self.up)).half(), self.down).half()


def reference(block, x):
    """The same block in plain torch, on the CPU and in FP32."""
    w = {name: value.cpu().float() for name, value in block.named_buffers()}
    x = x.cpu().float()
    qkv = F.layer_norm(x, [WIDTH], w["gammas"][0], w["betas"][0], EPSILON) @ w["qkv"]
    q, k, v = qkv.view(-1, 3, HEADS, HEAD).permute(1, 2, 0, 3)
    heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + heads.transpose(0, 1).flatten(1) @ w["merge"]
    hidden = F.layer_norm(x, [WIDTH], w["gammas"][1], w["betas"][1], EPSILON)
    return x + (F.silu(hidden @ w["gate"]) * (hidden @ w["up"])) @ w["down"]


def main():
    torch.manual_seed(0)
    block = Block().to("npu")
    x = torch.randn(TOKENS, WIDTH, dtype=torch.float16, device="npu")

    def compare(out):
        torch.testing.assert_close(out.cpu().float(), reference(block, x), rtol=5e-3, atol=5e-3)

    torch.library.opcheck(gate, (x, block.gate))
    compare(block(x))
    compare(torch.compile(block, fullgraph=True)(x))

    graph = torch.npu.NPUGraph()  # type: ignore[attr-defined]
    with torch.npu.graph(graph):  # type: ignore[attr-defined]
        out = block(x)
    x.normal_()  # a replay reads the input's present contents
    graph.replay()
    compare(out)
    print("the transformer block agrees with torch: eager, compiled and replayed")


if __name__ == "__main__":
    main()
