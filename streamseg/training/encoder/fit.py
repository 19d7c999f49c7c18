"""Trains the encoder on remixed takes. It resumes from its checkpoint."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional

from streamseg.files import replacing
from streamseg.grid import Floats
from streamseg.progress import progress
from streamseg.timeline.labels import CLASSES
from streamseg.training.encoder.muon import Muon
from streamseg.training.encoder.network import Encoder, Shape
from streamseg.training.encoder.remix import Example, Remixer
from streamseg.training.encoder.shards import Stock
from streamseg.training.encoder.workers import forked
from streamseg.training.mixer.plan import SOUNDS, TRACKS

CHECKPOINT_STEPS = 200
WARM_UP_STEPS = 50
COOL_DOWN_SHARE = 0.7
"""The learning rate falls to nothing over this last share of the steps."""
LABEL_SMOOTHING = 0.02

# bfloat16 doubles the speed of a processor that has it, and the others emulate it slowly.
_fast_floats = partial(torch.autocast, "cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16")))


@dataclass(frozen=True)
class Recipe:
    steps: int
    passes: int = 4
    pass_hops: int = 1920
    """A step's passes run side by side, each on one core."""
    clip_hops: tuple[int, ...] = (60, 80, 80, 96, 120, 160, 160)
    """Clips grow through these lengths. Many short ones teach more, and long ones teach the context."""
    learning_rate: float = 6e-3
    weight_decay: float = 0.03
    seed: int = 0


class Pass(NamedTuple):
    gradients: list[Floats]
    losses: list[tuple[list[int], float]]
    """For each clip, its takes and its loss on the classes."""


def fit_encoder(stock: Stock, shape: Shape, recipe: Recipe, checkpoint: Path) -> Encoder:
    torch.set_num_threads(1)
    torch.manual_seed(recipe.seed)
    encoder, remixer = Encoder(shape).to(memory_format=torch.channels_last), Remixer(stock)  # type: ignore[call-overload]
    inner = [p for name, p in encoder.named_parameters() if p.ndim > 1 and not name.startswith(("front.0", "heads"))]
    others = [p for p in encoder.parameters() if all(p is not one for one in inner)]
    optimisers = Muon(inner, recipe.weight_decay), torch.optim.Adam(others, betas=(0.9, 0.98))
    parts: dict[str, Any] = {"encoder": encoder, "muon": optimisers[0], "adam": optimisers[1]}
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        done, remixer.losses = saved["steps"], saved["losses"].numpy()
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    # Forked workers share the stock as it is, and see each step's changes to the weights and the takes' losses.
    encoder.share_memory()
    remixer.losses = torch.from_numpy(remixer.losses).share_memory_().numpy()  # type: ignore[no-untyped-call]
    with (
        threadpool_limits(1),
        forked(partial(_pass, encoder, remixer, recipe), recipe.passes) as run,
        progress("Training the encoder", recipe.steps - done) as advance,
    ):
        for step in range(done, recipe.steps):
            passes = list(run((step, number) for number in range(recipe.passes)))
            for weights, *gradients in zip(encoder.parameters(), *(one.gradients for one in passes), strict=True):
                weights.grad = torch.from_numpy(sum(gradients) / recipe.passes)
            for rows, loss in (clip for one in passes for clip in one.losses):
                remixer.learn(rows, loss)
            torch.nn.utils.clip_grad_norm_(encoder.parameters(), 1.0)
            rate = min((step + 1) / WARM_UP_STEPS, 1, (1 - step / recipe.steps) / COOL_DOWN_SHARE)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate
                with _fast_floats():
                    optimiser.step()
            if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == recipe.steps:
                states = {name: part.state_dict() for name, part in parts.items()}
                with replacing(checkpoint) as unfinished:
                    torch.save({"steps": step + 1, "losses": torch.from_numpy(remixer.losses)} | states, unfinished)
            advance()
    trained: Encoder = encoder.eval()
    return trained


def _pass(encoder: Encoder, remixer: Remixer, recipe: Recipe, job: tuple[int, int]) -> Pass:
    step, number = job
    rng = np.random.default_rng((recipe.seed, step, number, 3))  # Apart from the seeds of takes and programmes.
    hops = recipe.clip_hops[len(recipe.clip_hops) * step // recipe.steps]
    examples, rows = zip(*(remixer.example(hops, rng) for _ in range(recipe.pass_hops // hops)), strict=True)
    wrong_class, wrong_rest = _losses(encoder, examples)
    gradients = torch.autograd.grad((wrong_class + wrong_rest).mean(), list(encoder.parameters()))
    return Pass([one.numpy() for one in gradients], list(zip(rows, wrong_class.tolist(), strict=True)))


def _losses(encoder: Encoder, examples: tuple[Example, ...]) -> tuple[Tensor, Tensor]:
    """For each clip: the loss on the five classes, and that on each sound alone and on the tracks' shares of power.

    The second keeps more in the vectors than the classes alone would, and tells a young network where to look.
    """
    log_mel, *targets = (torch.from_numpy(np.stack(column)) for column in zip(*examples, strict=True))
    late = encoder.shape.lookahead_hops
    classes, sounds, shares = (target[:, :-late].transpose(1, -1) for target in targets)
    with _fast_floats():
        vectors = encoder(log_mel, *encoder.fresh_histories(log_mel))[0]
    logits = encoder.heads(vectors.float())[:, late:].transpose(1, 2)
    by_class, by_sound, by_track = torch.split(logits, [len(CLASSES), SOUNDS, TRACKS], dim=1)
    wrong_class = functional.cross_entropy(by_class, classes, reduction="none", label_smoothing=LABEL_SMOOTHING)
    wrong_sound = functional.binary_cross_entropy_with_logits(by_sound, sounds.float(), reduction="none").mean(dim=1)
    wrong_share = functional.cross_entropy(by_track, shares, reduction="none")
    return wrong_class.mean(dim=1), (wrong_sound + 0.5 * wrong_share).mean(dim=1)
