"""Builds the PyTorch programs for `timing.race`, on a GPU if there is one."""

import io
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from benchmarks.inputs import photo
from benchmarks.torch_prenet import DEVICE, TorchPReNet, negative_ssim, to_pixels, to_planes

Program = Callable[[], object]


def _prenet(tuning: tuple[str, ...]) -> tuple[torch.nn.Module, Callable[..., torch.Tensor]]:
    """`tuning` may hold `channels last`, `bfloat16` and `compiled`."""
    torch.backends.cudnn.benchmark = bool(tuning)
    layout = torch.channels_last if "channels last" in tuning else torch.contiguous_format
    model = TorchPReNet().to(DEVICE, memory_format=layout)
    forward = torch.compile(model) if "compiled" in tuning else model

    def run(planes: torch.Tensor) -> torch.Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, "bfloat16" in tuning):
            return forward(planes.contiguous(memory_format=layout)).float()

    return model, run


def inference(size: tuple[int, int], tuning: tuple[str, ...] = ()) -> Program:
    from torch._inductor import config

    config.freezing = True  # Lets a compiled model pack its weights and fuse its activations.
    (model, run), image = _prenet(tuning), photo(*size)
    model.eval()
    return torch.no_grad()(lambda: to_pixels(run(to_planes(image))))


def training_step(batch_size: int, side: int, tuning: tuple[str, ...] = ()) -> Program:
    """On one batch that stays on the device, so PyTorch pays nothing for its data."""
    model, run = _prenet(tuning)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    images = to_planes(photo(side, side)).repeat(batch_size, 1, 1, 1)

    def step() -> float:
        optimizer.zero_grad()
        loss = negative_ssim(run(images), images / 2)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def onnx_runtime(size: tuple[int, int]) -> Program:
    """PyTorch's export of PReNet."""
    import onnxruntime

    planes = to_planes(photo(*size)).cpu()
    torch.onnx.export(
        TorchPReNet(),
        (planes[..., :16, :16],),
        stream := io.BytesIO(),
        input_names=["images"],
        dynamic_axes={"images": {0: "batch", 2: "height", 3: "width"}},
        dynamo=False,
    )
    providers = [p for p in onnxruntime.get_available_providers() if p.startswith(("CUDA", "CPU"))]
    runtime = onnxruntime.InferenceSession(stream.getvalue(), providers=providers)
    return lambda: runtime.run(None, {"images": planes.numpy()})


def grid_sample(grid: np.ndarray, guide: np.ndarray, image: np.ndarray) -> Program:
    """HDRnet's slice and apply, giving HxWx3."""
    height, width = guide.shape
    down, right = np.indices(guide.shape, np.float32) + 0.5
    points = torch.tensor(np.stack([right / width, down / height, guide], -1) * 2 - 1)[None, None]
    volume = torch.tensor(grid).permute(3, 2, 0, 1)[None].contiguous()
    points, volume, planes = points.to(DEVICE), volume.to(DEVICE), to_planes(image)

    def run() -> torch.Tensor:
        matrix = functional.grid_sample(volume, points, padding_mode="border", align_corners=False)
        matrix = matrix.reshape(3, 4, height, width)
        return ((matrix[:, :3] * planes).sum(1) + matrix[:, 3]).permute(1, 2, 0).cpu()

    return run
