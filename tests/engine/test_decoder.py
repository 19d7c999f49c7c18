import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamseg.engine.decoder import HOLD_SHARE, Decoder
from streamseg.engine.gate import GATE_REACH_HOPS, MIN_SILENCE_HOPS, silent
from streamseg.features.stage import new_state


def decode(scores, penalty, lag, block):
    decoder = Decoder(scores.shape[1], penalty, lag)
    state = new_state(decoder.state_shapes, 1)
    padded = np.pad(scores, ((0, lag), (0, 0)))[None].astype(np.float32)
    parts = [padded[:, at : at + block] for at in range(0, padded.shape[1], block)]
    return np.hstack([decoder(part, np.zeros(part.shape[:2], bool), state) for part in parts])[0, lag:].tolist()


def textbook(scores, penalty, lag):
    """Viterbi with a transition matrix, one hop at a time."""
    moves = -penalty * (1 - np.eye(scores.shape[1]))
    past, label, labels = np.zeros(scores.shape[1]), 0, []
    scores = np.pad(scores, ((lag, 0), (0, 0)))
    for hop, row in enumerate(scores):
        past = (past[:, None] + moves).max(axis=0) + row
        future = np.zeros_like(past)
        for later in scores[hop + 1 : hop + 1 + lag][::-1]:
            future = (moves + later + future).max(axis=1)
        if (past + future)[label] < (past + future).max() - HOLD_SHARE * penalty:
            label = int((past + future).argmax())
        labels.append(label)
    return labels[lag:]


@given(seed=st.integers(0, 999), penalty=st.sampled_from([1, 4, 9]), lag=st.integers(1, 9), block=st.integers(1, 150))
def test_the_decoder_equals_a_textbook_viterbi(seed, penalty, lag, block):
    scores = np.random.default_rng(seed).integers(-12, 1, (120, 4)) / 4  # Quarters add up without rounding.
    assert decode(scores, penalty, lag, block) == textbook(scores, penalty, lag)


def test_a_flicker_is_ignored_and_a_change_is_placed_exactly():
    heard = [int(letter) for letter in "0000000100000011111111011111"]
    assert "".join(map(str, decode(-2.0 * (1 - np.eye(2)[heard]), 4, 6, 5))) == "0" * 14 + "1" * 14


@given(st.lists(st.integers(1, 30), min_size=1, max_size=8))
def test_the_gate_marks_exactly_the_long_quiet_runs(runs):
    audible = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    expected = np.repeat([index % 2 == 0 and run >= MIN_SILENCE_HOPS for index, run in enumerate(runs)], runs)
    assert silent(np.pad(audible, GATE_REACH_HOPS, constant_values=True)[None])[0].tolist() == expected.tolist()
