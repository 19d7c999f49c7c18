"""The stages in order: features, codes, smoother, back end, decoder, silence gate."""

from typing import NamedTuple

import numpy as np

from streamseg.engine.decoder import Decoder
from streamseg.engine.gate import GATE_REACH_HOPS, silent
from streamseg.features.smoother import SMOOTHER_LOOKAHEAD_HOPS, smooth, smoother_state
from streamseg.features.stage import Shapes, State, with_history
from streamseg.grid import DELAY_HOPS, Floats, Ints, to_power
from streamseg.model import Model

PROBABILITY_FLOOR = np.float32(0.01)
"""Caps the evidence of one hop, so that a moment of false certainty cannot pay for two changes."""


class Hops(NamedTuple):
    """Final results, each `(streams, hops)`."""

    labels: Ints
    probability: Floats
    power: Floats


class Pipeline:
    """Labels every hop exactly `DELAY_HOPS` late. The decoder gets whatever the other stages leave of that."""

    def __init__(self, model: Model, silence_dbfs: float) -> None:
        self.model = model
        self._threshold = to_power(silence_dbfs)
        self._scored_after = model.features.lookahead_hops + SMOOTHER_LOOKAHEAD_HOPS
        self._decoder = Decoder(len(model.classes), model.switch_penalty, DELAY_HOPS - self._scored_after)
        self.state_shapes: Shapes = {
            **model.features.state_shapes,
            **smoother_state(model.backend.code_width),
            **self._decoder.state_shapes,
            "power": (DELAY_HOPS + GATE_REACH_HOPS + 1,),
            "probabilities": (self._decoder.lag_hops, len(model.classes)),
        }

    def __call__(self, samples: Floats, power: Floats, state: State) -> Hops:
        streams, hops = power.shape
        features, backend = self.model.features, self.model.backend
        power = with_history(power, state, "power")
        audible = power >= self._threshold

        def late(delay_hops: int) -> tuple[slice, slice]:
            return np.s_[:, power.shape[1] - hops - delay_hops : power.shape[1] - delay_hops]

        codes = backend.encode(features(samples, state).reshape(streams * hops, -1))
        averaged = smooth(codes.reshape(streams, hops, -1), audible[late(features.lookahead_hops)], state)
        probabilities = backend.probabilities(averaged.reshape(streams * hops, -1)).reshape(streams, hops, -1)
        probabilities = np.fmax(probabilities, PROBABILITY_FLOOR)  # Also replaces NaN.

        # A hop that cannot be heard is no evidence, and what was on before a silence has no claim on what follows.
        evidence = np.log(probabilities) * audible[late(self._scored_after)][..., None]
        gate = silent(audible[:, : 1 + hops + 2 * GATE_REACH_HOPS])
        after_silence, is_silent = gate[:, :-1], gate[:, 1:]
        classes = self._decoder(evidence, after_silence, state)

        probabilities = with_history(probabilities, state, "probabilities")
        chosen = probabilities[np.arange(streams)[:, None], np.arange(hops), classes]
        chosen[is_silent] = 1
        return Hops(np.where(is_silent, len(self.model.classes), classes), chosen, power[late(DELAY_HOPS)])
