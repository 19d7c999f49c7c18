import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, f1_score, recall_score

from streamseg.evaluation.tally import Tally
from streamseg.timeline.labels import LABELS
from streamseg.timeline.stretches import Gap, Span


def hops(letters):
    """s: speech, b: speech over music, m: music, n: noise, _: silence, g: a gap, ?: no true label."""
    return np.array(["?sb.mn_g".index(letter) - 1 for letter in letters])


def score(*pairs):
    tally = Tally(LABELS)
    for truth, found in pairs:
        tally.add(hops(truth), hops(found), np.ones(len(found), np.float32))
    return tally.scores()


def test_recall_confusion_and_f1_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 6, 2000)
    found = np.where(rng.random(2000) < 0.6, truth, rng.integers(0, 7, 2000))
    tally = Tally(LABELS)
    for part in (slice(700), slice(700, None)):
        tally.add(truth[part], found[part], np.ones(2000, np.float32)[part])
    scores = tally.scores()
    recall = recall_score(truth, found, labels=range(6), average=None)
    assert [scores["recall"][label] for label in LABELS] == pytest.approx(recall, abs=1e-4)
    assert scores["mean_recall"] == pytest.approx(recall[:5].mean(), abs=1e-4)
    assert [list(row.values()) for row in scores["confusion_s"].values()] == (
        confusion_matrix(truth, found)[:6] / 10
    ).tolist()
    for name, positive in (("speech_f1", (0, 1, 2)), ("music_f1", (1, 3))):
        assert scores[name] == pytest.approx(f1_score(np.isin(truth, positive), np.isin(found, positive)), abs=1e-4)


def test_boundary_error_is_the_distance_to_the_nearest_change():
    scores = score(("ssssssssmmmmmmmmmmnnnnnnnnnnnnnnnnnn__", "ssssssmmmmmmmmmmmmmnnnsnnnnnnnnnnnnnnn"))
    assert (scores["boundaries"], scores["boundary_error_median_s"]) == (3, 0.2)
    assert (scores["boundaries_within_half_s"], scores["change_ratio"]) == (0.6667, 1.3333)


def test_missed_boundaries_are_not_forgiven():
    scores = score(("ssmm", "ssss"), ("mmss", "mmmm"), ("ssmm", "ssmm"))
    assert (scores["boundary_error_median_s"], scores["boundaries_within_half_s"]) == (None, 0.3333)


def test_unlabelled_time_does_not_count_and_a_gap_is_wrong():
    scores = score(("ss????mm", "ssnmnmmg"))
    assert (scores["seconds"], scores["accuracy"], scores["boundaries"]) == (0.4, 0.75, 0)
    assert (scores["recall"]["noise"], scores["confusion_s"]["music"]["gap"]) == (None, 0.1)


def test_calibration_compares_confidence_with_the_share_that_is_right():
    tally = Tally(LABELS)
    spans = [Span(0, 6400, "speech", 0.9, 0), Span(6400, 9600, "music", 0.55, 0), Gap(9600, 11_200, "decode_error")]
    tally.add(hops("sssmmmmss"), *tally.to_hops([*spans, Span(11_200, 14_500, "silence", 1, -90)]))
    assert tally.scores()["calibration"] == [
        {"from": 0.5, "to": 0.6, "seconds": 0.2, "confidence": 0.55, "right": 1},
        {"from": 0.9, "to": 0.95, "seconds": 0.4, "confidence": 0.9, "right": 0.75},
    ]
