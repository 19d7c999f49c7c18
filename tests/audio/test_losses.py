import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.audio.losses import Timed, with_losses
from streamseg.grid import SAMPLE_RATE, Missing

FRAME = av.AudioFrame("s16", "mono", 1)


def losses(leads_s, damaged=()):
    """Each loss as (frames before it, seconds), for frames of 0.1 s whose source is ahead by `leads_s`."""
    frames = [Timed(FRAME, 0.1, lead_s, index in damaged) for index, lead_s in enumerate(leads_s)]
    found, count = [], 0
    for piece in with_losses([*frames, Timed(None, 0.0, leads_s[-1], False)], 60):
        if isinstance(piece, Missing):
            found.append((count, pytest.approx(piece.sample_count / SAMPLE_RATE, abs=0.003)))
        else:
            count += 1
    assert count == len(frames)
    return found


@pytest.mark.parametrize(
    ("leads_s", "expected"),
    [
        pytest.param([7.0] * 20 + [12.0] * 20, [(20, 5)], id="a loss"),
        pytest.param([0.0] * 20 + [2.0] * 3 + [5.0] * 20, [(20, 2), (23, 3)], id="two close losses"),
        pytest.param([0.0] * 20 + [5.0] * 2, [(20, 5)], id="a loss just before the end"),
        pytest.param([0.0] * 20 + [-2.0] * 20 + [1.0] * 20, [(40, 3)], id="a restart, then a loss"),
        pytest.param([0.0] * 20 + [9000.0] * 20, [], id="a jump too long to be a loss"),
        pytest.param([0.0] * 20 + [30.0] * 3 + [0.0] * 20, [], id="one timestamp too late"),
        pytest.param([0.0] * 20 + [-30.0] * 3 + [0.0] * 20, [], id="one timestamp too early"),
        pytest.param([0.0, 0.1, 0.2, 0.3] * 20, [], id="a saw tooth"),
        pytest.param([1e-5 * index for index in range(20_000)], [], id="drift of 100 ppm"),
        pytest.param([0.0] * 20 + [0.03] * 20 + [0.06] * 20, [(40, 0.06)], id="small losses add up"),
    ],
)
def test_only_a_lasting_jump_forwards_is_a_loss(leads_s, expected):
    assert losses(leads_s) == expected


def test_a_small_loss_counts_at_once_after_a_bad_packet():
    assert losses([0.0] * 20 + [0.023] * 20, damaged={20}) == [(20, 0.023)]


@given(st.lists(st.tuples(st.integers(1, 30), st.floats(0.1, 2)), min_size=1, max_size=8))
def test_losses_add_up_to_the_lead(steps):
    leads_s = [0.0]
    for frames, lost_s in [*steps, (20, 0)]:
        leads_s += [leads_s[-1] + lost_s] * frames
    assert sum(lost.expected for _, lost in losses(leads_s)) == pytest.approx(leads_s[-1], abs=0.01)
