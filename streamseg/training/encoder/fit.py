"""Trains the encoder on shards, with a running average of its weights. It resumes from its checkpoint."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor
from torch.nn import functional

from streamseg.files import replacing
from streamseg.grid import FRAMES_PER_HOP
from streamseg.timeline.labels import CLASSES
from streamseg.training.encoder.network import Encoder, Shape
from streamseg.training.encoder.shards import LOG_FLOOR, LOG_STEP

CHECKPOINT_STEPS = 500
WARM_UP_STEPS = 200
COSINE_SHARE = 23 / 32
"""Training ends this far down the learning rate's cosine. The running average makes up for the rest."""
SEEN_FRAMES = 160 * FRAMES_PER_HOP
SLOWEST = 0.88


@dataclass(frozen=True)
class Recipe:
    steps: int = 23_000
    batch: int = 96
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    label_smoothing: float = 0.03
    warp: float = 0.04
    """How far the bands may be stretched, as a share of their number."""
    seed: int = 0


def load_shards(paths: Sequence[Path], device: str) -> list[Tensor]:
    """Bands, classes and sounds, each with the programmes along its first axis."""
    arrays: dict[str, list[Tensor]] = {"bands": [], "classes": [], "sounds": []}
    for path in paths:
        with np.load(path) as shard:
            for name, parts in arrays.items():
                parts.append(torch.from_numpy(shard[name]).to(device))
    return [torch.cat(parts) for parts in arrays.values()]


def fit_encoder(data: Sequence[Tensor], shape: Shape, recipe: Recipe, checkpoint: Path) -> Encoder:
    device = data[0].device
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(recipe.seed)
    encoder = Encoder(shape).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    average: Encoder = copy.deepcopy(encoder)
    matrices, others = ([p for p in encoder.parameters() if (p.ndim > 1) == wide] for wide in (True, False))
    groups: list[dict[str, Any]] = [{"params": matrices}, {"params": others, "weight_decay": 0.0}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=recipe.weight_decay, fused=True)
    parts: dict[str, Any] = {"encoder": encoder, "average": average, "optimiser": optimiser}
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, device, weights_only=True)
        done = saved["steps"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    weights, averaged = ([t for t in net.state_dict().values() if t.is_floating_point()] for net in (encoder, average))
    loss = torch.compile(_loss, mode="reduce-overhead", disable=device.type == "cpu")
    horizon = recipe.steps / COSINE_SHARE
    for step in track(range(done, recipe.steps), "Training the encoder", console=Console(stderr=True)):
        if step % CHECKPOINT_STEPS == 0:  # So that a resumed run draws what an unbroken one would.
            torch.manual_seed(recipe.seed * recipe.steps + step)
        for group in optimiser.param_groups:
            fall = 0.51 + 0.49 * math.cos(math.pi * step / horizon)
            group["lr"] = recipe.learning_rate * min((step + 1) / WARM_UP_STEPS, fall)
        picks = torch.randint(len(data[0]), (recipe.batch,), device=device)
        bands, classes, sounds = (array[picks] for array in data)
        optimiser.zero_grad()
        loss(encoder, *_augment(bands, classes, sounds, recipe), recipe).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(encoder.parameters(), 1.0)
        optimiser.step()
        torch._foreach_lerp_(averaged, weights, max(10 / horizon, 1 / (step + 1)))
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == recipe.steps:
            with replacing(checkpoint) as partial:
                torch.save({"steps": step + 1} | {name: part.state_dict() for name, part in parts.items()}, partial)
    return average.eval()


def _augment(levels: Tensor, classes: Tensor, sounds: Tensor, recipe: Recipe) -> tuple[Tensor, Tensor, Tensor]:
    """Make each visit to a programme differ: change its tempo, and warp, tilt and dim its bands."""
    count, frames, bands = levels.shape
    axis = torch.arange(bands, device=levels.device)

    def uniform() -> Tensor:
        return torch.rand(count, 1, 1, device=levels.device)

    tempo = SLOWEST + (frames / SEEN_FRAMES - SLOWEST) * uniform()[:, 0]
    seen = torch.arange(SEEN_FRAMES, device=levels.device) * tempo + uniform()[:, 0] * (frames - SEEN_FRAMES * tempo)
    rows, seen = torch.arange(count, device=levels.device)[:, None], seen.long()
    hops = seen[:, FRAMES_PER_HOP // 2 :: FRAMES_PER_HOP] // FRAMES_PER_HOP
    places = (axis * (1 + recipe.warp * (2 * uniform() - 1))).clamp(max=bands - 1)
    log_mel = levels[rows, seen] * LOG_STEP @ (1 - (axis[:, None] - places).abs()).clamp(min=0)
    ripple = uniform() * torch.cos(axis / bands * 12 * uniform() + 2 * math.pi * uniform())
    return (log_mel + 2 * uniform() - 1 + ripple).clamp(min=0) + LOG_FLOOR, classes[rows, hops], sounds[rows, hops]


def _loss(encoder: Encoder, log_mel: Tensor, classes: Tensor, sounds: Tensor, recipe: Recipe) -> Tensor:
    """The five classes, and each sound on its own, which keeps more in the vectors than the classes alone would."""
    late = encoder.shape.lookahead_hops
    with torch.autocast(log_mel.device.type, torch.bfloat16):
        logits = encoder.heads(encoder(log_mel, *encoder.fresh_histories(log_mel))[0])
    by_class, by_sound = logits[:, late:].flatten(0, 1).float().tensor_split((len(CLASSES),), dim=1)
    wrong_class = functional.cross_entropy(
        by_class, classes[:, :-late].flatten().long(), label_smoothing=recipe.label_smoothing
    )
    return wrong_class + functional.binary_cross_entropy_with_logits(by_sound, sounds[:, :-late].flatten(0, 1).float())
