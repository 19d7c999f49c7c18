"""Trains the encoder on shards. It resumes from its checkpoint."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamseg.files import replacing
from streamseg.grid import FRAMES_PER_HOP
from streamseg.progress import progress
from streamseg.timeline.labels import CLASSES
from streamseg.training.encoder.muon import Muon
from streamseg.training.encoder.network import Encoder, Shape
from streamseg.training.encoder.shards import LOG_FLOOR, LOG_STEP
from streamseg.training.mixer.programme import SOUNDS, TRACKS

CHECKPOINT_STEPS = 200
WARM_UP_STEPS = 50
COOL_DOWN_SHARE = 0.7
"""The learning rate falls to nothing over this last share of the steps."""
SLOWEST, FASTEST = 0.88, 1.2
HOPS_PER_PASS = 1280
"""On a processor, more at once would fall out of the cache."""
USUAL_LOSS, MOST_LOSS = 0.15, 1.0
"""A programme is drawn in proportion to its last loss, kept within these: beyond, its labels may well be wrong."""


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_hops: int = 3840
    clip_hops: tuple[int, int] = (60, 160)
    """Clips grow from the first length to the second. Many short ones teach more, and long ones teach the context."""
    learning_rate: float = 8e-3
    weight_decay: float = 0.05
    label_smoothing: float = 0.02
    warp: float = 0.04
    """How far the bands may be stretched, as a share of their number."""
    seed: int = 0


def load_shards(paths: Sequence[Path], device: str) -> list[Tensor]:
    """Bands and targets, each with the programmes along its first axis."""
    arrays: dict[str, list[Tensor]] = {"bands": [], "targets": []}
    for path in paths:
        with np.load(path) as shard:
            for name, parts in arrays.items():
                parts.append(torch.from_numpy(shard[name]).to(device))
    return [torch.cat(parts) for parts in arrays.values()]


def fit_encoder(data: Sequence[Tensor], shape: Shape, recipe: Recipe, checkpoint: Path) -> Encoder:
    bands, targets = data
    torch.manual_seed(recipe.seed)
    encoder = Encoder(shape).to(bands.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    inner = [p for name, p in encoder.named_parameters() if p.ndim > 1 and not name.startswith(("front.0", "heads"))]
    others = [p for p in encoder.parameters() if all(p is not one for one in inner)]
    optimisers = Muon(inner, recipe.weight_decay), torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)
    parts: dict[str, Any] = {"encoder": encoder, "muon": optimisers[0], "adam": optimisers[1]}
    done, losses = 0, torch.full((len(bands),), MOST_LOSS, device=bands.device)
    if checkpoint.exists():
        saved = torch.load(checkpoint, bands.device, weights_only=True)
        done, losses = saved["steps"], saved["losses"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    with progress("Training the encoder", recipe.steps - done) as advance:
        for step in range(done, recipe.steps):
            if step % CHECKPOINT_STEPS == 0:  # So that a resumed run draws what an unbroken one would.
                torch.manual_seed(recipe.seed * recipe.steps + step)
            encoder.zero_grad()
            shortest, longest = recipe.clip_hops
            hops = shortest + (longest - shortest) // 20 * int(21 * (step / recipe.steps) ** 3)
            batch = torch.multinomial(losses.clamp(USUAL_LOSS, MOST_LOSS), recipe.batch_hops // hops, replacement=True)
            for picks in torch.chunk(batch, -(-recipe.batch_hops // HOPS_PER_PASS) if bands.is_cpu else 1):
                wrong_class, wrong_rest = _losses(encoder, *_augment(bands, targets, picks, hops, recipe), recipe)
                ((wrong_class + wrong_rest).sum() / len(batch)).backward()  # type: ignore[no-untyped-call]
                losses[picks] = losses[picks].lerp(wrong_class.detach(), 0.5)
            torch.nn.utils.clip_grad_norm_(encoder.parameters(), 1.0)
            rate = min((step + 1) / WARM_UP_STEPS, 1, (1 - step / recipe.steps) / COOL_DOWN_SHARE)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate
                optimiser.step()
            if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == recipe.steps:
                states = {name: part.state_dict() for name, part in parts.items()}
                with replacing(checkpoint) as partial:
                    torch.save({"steps": step + 1, "losses": losses} | states, partial)
            advance()
    trained: Encoder = encoder.eval()
    return trained


def _augment(levels: Tensor, targets: Tensor, picks: Tensor, length_hops: int, recipe: Recipe) -> tuple[Tensor, Tensor]:
    """Cut a clip from each picked programme, at another tempo, with its bands warped, tilted and dimmed."""
    count, (_, frames, bands), length = len(picks), levels.shape, length_hops * FRAMES_PER_HOP
    axis = torch.arange(bands, device=levels.device)

    def uniform() -> Tensor:
        return torch.rand(count, 1, 1, device=levels.device)

    tempo = SLOWEST + (FASTEST - SLOWEST) * uniform()[:, 0]
    seen = torch.arange(length, device=levels.device) * tempo + uniform()[:, 0] * (frames - length * tempo)
    rows, seen = picks[:, None], seen.long()
    hops = seen[:, FRAMES_PER_HOP // 2 :: FRAMES_PER_HOP] // FRAMES_PER_HOP
    places = (axis * (1 + recipe.warp * (2 * uniform() - 1))).clamp(max=bands - 1)
    log_mel = levels[rows, seen].float() @ (LOG_STEP * (1 - (axis[:, None] - places).abs()).clamp(min=0))
    ripple = uniform() * torch.cos(axis / bands * 12 * uniform() + 2 * math.pi * uniform())
    return log_mel.add_(2 * uniform() - 1 + ripple).clamp_(min=0).add_(LOG_FLOOR), targets[rows, hops]


def _losses(encoder: Encoder, log_mel: Tensor, targets: Tensor, recipe: Recipe) -> tuple[Tensor, Tensor]:
    """For each clip: the loss on the five classes, and that on each sound alone and on the tracks' shares of power.

    The second keeps more in the vectors than the classes alone would, and tells a young network where to look.
    """
    late = encoder.shape.lookahead_hops
    logits = encoder.heads(encoder(log_mel, *encoder.fresh_histories(log_mel))[0])[:, late:].transpose(1, 2)
    by_class, by_sound, by_track = torch.split(logits, [len(CLASSES), SOUNDS, TRACKS], dim=1)
    classes, sounds, shares = torch.split(targets[:, :-late].transpose(1, 2), [1, SOUNDS, TRACKS], dim=1)
    wrong_class = functional.cross_entropy(
        by_class, classes[:, 0].long(), reduction="none", label_smoothing=recipe.label_smoothing
    )
    wrong_sound = functional.binary_cross_entropy_with_logits(by_sound, sounds.float(), reduction="none").mean(dim=1)
    wrong_share = functional.cross_entropy(by_track, shares / 255, reduction="none")
    return wrong_class.mean(dim=1), (wrong_sound + 0.5 * wrong_share).mean(dim=1)
