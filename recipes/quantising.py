"""Teachers in 8-bit arithmetic, which labels about twice as much text in the same time."""

import torch


class Int8Linear(torch.nn.Module):
    """Vector-wise quantisation: a scale for each token and each output, so outliers cost little."""

    weight = None  # T5 asks its layers for one

    def __init__(self, linear):
        super().__init__()
        weight, self._scale = _rounded(linear.weight.detach())
        self._weight = weight.T.contiguous()
        self._bias = torch.zeros(()) if linear.bias is None else linear.bias.detach().float()

    def forward(self, inputs):
        rows, scale = _rounded(inputs.reshape(-1, inputs.shape[-1]))
        products = torch._int_mm(rows, self._weight).float().mul_(scale)
        outputs = torch.addcmul(self._bias, products, self._scale.T, out=products)
        return outputs.reshape(*inputs.shape[:-1], -1).to(inputs.dtype)


def _rounded(rows):
    rows = rows.float()
    scale = rows.abs().amax(dim=1, keepdim=True).clamp_(min=1e-8) / 127
    return (rows / scale).round_().to(torch.int8), scale


def quantise(network):
    """Change its large linear layers in place, if the processor has AVX-512 VNNI."""
    if not torch.cpu.get_capabilities().get("avx512_vnni"):
        return  # `_int_mm` would be a plain loop, 50 times as slow as float32
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, torch.nn.Linear) and min(layer.weight.shape) >= 512:
                setattr(parent, name, Int8Linear(layer))
