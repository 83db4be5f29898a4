"""AdamW for the small parameters, and orthogonalised momentum (Muon) for the weight matrices.

Block statistics are strongly correlated, and plain gradients crawl along the directions that
matter. ``torch.optim.Muon`` takes no convolution kernels, so its step is written out here.
"""

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Optimiser:
    def __init__(self, network: nn.Module, *, weight_decay: float) -> None:
        parameters = list(network.parameters())
        self._matrices = [p for p in parameters if p.ndim > 1 and len(p) >= 16]
        self._momenta = [torch.zeros_like(p) for p in self._matrices]
        rest = [p for p in parameters if p.ndim == 1 or len(p) < 16]
        self._adam = torch.optim.AdamW(rest, weight_decay=0, fused=True)
        self._weight_decay = weight_decay

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        self._adam.param_groups[0]["lr"] = learning_rate
        self._adam.step()
        for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonalise(matrix.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # This gives the step the same size as a typical one of Adam's.
            size = 0.2 * max(direction.shape) ** 0.5
            matrix.mul_(1 - learning_rate * self._weight_decay)
            matrix.sub_(direction.view(matrix.shape), alpha=learning_rate * size)


def _orthogonalise(matrix: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    x: Tensor = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())
