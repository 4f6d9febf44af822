"""The peer: PReNet in ordinary eager PyTorch, with one convolution for each gate.

As a script, it takes a photo to a result: give SOURCE TARGET.
"""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from derain_jax.ops.ssim import WINDOW, blur_matrix, ssim_map

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def to_planes(image: np.ndarray) -> Tensor:
    return (torch.tensor(image, device=DEVICE) / 255).permute(2, 0, 1)[None].contiguous()


def to_pixels(planes: Tensor) -> np.ndarray:
    return (planes[0].clip(0, 1) * 255).round().byte().permute(1, 2, 0).cpu().numpy()


class TorchPReNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.head, self.tail = nn.Conv2d(6, 32, 3, padding=1), nn.Conv2d(32, 3, 3, padding=1)
        self.gates, self.firsts, self.seconds = (
            nn.ModuleList(nn.Conv2d(inputs, 32, 3, padding=1) for _ in range(count))
            for inputs, count in ((64, 4), (32, 5), (32, 5))
        )

    def take(self, params: dict[str, Any]) -> None:
        """Copies the parameters of our PReNet."""
        sources = [(self.head, params["input"], 0), (self.tail, params["output"], 0)]
        sources += [(gate, params["gates"], 32 * i) for i, gate in enumerate(self.gates)]
        for name, layers in (("first", self.firsts), ("second", self.seconds)):
            sources += [(layer, params[f"block{i}"][name], 0) for i, layer in enumerate(layers)]
        for layer, values, start in sources:
            arrays = {"weight": values["kernel"].transpose(3, 2, 0, 1), "bias": values["bias"]}
            outputs = slice(start, start + layer.out_channels)
            layer.load_state_dict({key: torch.tensor(x[outputs]) for key, x in arrays.items()})

    def forward(self, rainy: Tensor) -> Tensor:
        estimate = rainy
        hidden = memory = rainy.new_zeros(rainy.shape[0], 32, *rainy.shape[2:])
        for _ in range(6):
            both = torch.cat([self.head(torch.cat([rainy, estimate], 1)).relu(), hidden], 1)
            admit, keep, candidate, emit = (gate(both) for gate in self.gates)
            memory = keep.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
            x = hidden = emit.sigmoid() * memory.tanh()
            for first, second in zip(self.firsts, self.seconds, strict=True):
                x = (x + second(first(x).relu()).relu()).relu()
            estimate = self.tail(x) + rainy
        return estimate


def negative_ssim(a: Tensor, b: Tensor) -> Tensor:
    line = torch.tensor(blur_matrix(WINDOW)[WINDOW // 2], dtype=a.dtype, device=a.device)
    window = torch.outer(line, line).repeat(3, 1, 1, 1)

    def blur(x: Tensor) -> Tensor:
        return functional.conv2d(x, window, padding=WINDOW // 2, groups=3)

    return -ssim_map(a, b, blur, 1).mean()


def check_against_reference() -> str:
    """Compares this peer with the authors' program, where its outputs are at hand."""
    if not (folder := os.environ.get("DERAIN_REFERENCE_DIR")):
        return "not checked, as DERAIN_REFERENCE_DIR is not set"
    from derain_jax.io.locate import open_model

    name = "Rain100L/PReNet6/net_latest.pth"
    outputs = np.load(Path(folder, "reference/prenet_outputs.npz"))
    model = TorchPReNet()
    model.take(open_model(Path(folder, "reference/prenet", name)).variables["params"])
    with torch.no_grad():
        found = model(torch.tensor(outputs["input"] / np.float32(255)).permute(2, 0, 1)[None])
    found = found[0].permute(1, 2, 0).numpy()
    np.testing.assert_allclose(found, outputs[name], rtol=0, atol=1e-4)
    return f"within {np.abs(found - outputs[name]).max():.0e} of the authors' output"


if __name__ == "__main__":
    source, target = sys.argv[1:]
    with torch.no_grad():
        result = TorchPReNet().to(DEVICE)(to_planes(np.array(Image.open(source))))
    Image.fromarray(to_pixels(result)).save(target)
