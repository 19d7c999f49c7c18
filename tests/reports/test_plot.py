import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from streamseg.features.frames import BIN_HZ
from streamseg.grid import SAMPLE_RATE, Audio, Missing
from streamseg.reports.colours import COLOURS, colours_for
from streamseg.reports.spectrogram import MAX_COLUMNS, Spectrogram
from tests import stored
from tests.support import CLIP, run


def tone(hertz, seconds):
    return Audio.from_mono(np.sin(2 * np.pi * hertz / SAMPLE_RATE * np.arange(seconds * SAMPLE_RATE)).astype("f4"))


@pytest.mark.parametrize(("start_s", "end_s"), [(0, np.inf), (12.3, 330)])
def test_sound_and_missing_time_stand_where_they_belong(start_s, end_s):
    spectrogram = Spectrogram(start_s, end_s)
    list(spectrogram.watch([tone(500, 20), Missing(300 * SAMPLE_RATE, "decode_error"), tone(3000, 20)]))
    decibels, last_s = spectrogram.picture()
    assert MAX_COLUMNS / 2 <= decibels.shape[1] <= MAX_COLUMNS and last_s == pytest.approx(min(end_s, 340), abs=0.11)
    times_s = np.linspace(start_s, last_s, decibels.shape[1], endpoint=False)
    peaks_hz = BIN_HZ[spectrogram.filters.argmax(axis=0)][decibels.argmax(axis=0)]
    assert np.isnan(decibels[:, (times_s > 20.1) & (times_s < 319.8)]).all()
    assert peaks_hz[times_s < 19.9] == pytest.approx(500, abs=30)
    assert peaks_hz[times_s > 320.1] == pytest.approx(3000, abs=60)


def test_a_stored_timeline_is_drawn_to_scale(tmp_path):
    timeline = stored.write(tmp_path / "t.jsonl", stored.run_records([("speech", 20), ("music", 10), ("$\\owl$", 20)]))
    run("plot", CLIP, "--timeline", timeline, "--start", 15, "--end", 40, "-o", tmp_path / "p.png", check=True)
    pixels = imread(tmp_path / "p.png")[..., :3]
    colours = colours_for(["speech", "music", "$\\owl$"]).values()
    widths = [(abs(pixels - to_rgb(colour)).max(axis=2) < 0.003).sum(axis=1).max() for colour in colours]
    assert widths / sum(widths) == pytest.approx([0.2, 0.4, 0.4], abs=0.01)


def test_without_a_timeline_the_model_labels_the_audio(tmp_path):
    run("plot", CLIP, "-o", tmp_path / "p.svg", check=True)
    assert "<!-- silence -->" in (tmp_path / "p.svg").read_text()


def test_a_picture_that_has_the_default_name_is_kept(tmp_path):
    (tmp_path / "clip.png").write_text("cover art")
    assert "clip.png.edited-1" in run("plot", CLIP, cwd=tmp_path, check=True).stderr
    assert (tmp_path / "clip.png.edited-1").read_text() == "cover art"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["-o", "p.doc"], 2, "must end in"),
        (["-o", "p.png", "--start", 60], 1, "ends at 50"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(tmp_path, arguments, status, message):
    (tmp_path / "clip.png").write_text("cover art")
    result = run("plot", CLIP, *arguments, cwd=tmp_path)
    assert result.returncode == status and message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["cover art"]


@pytest.mark.parametrize(
    "vision",
    [  # Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    ],
    ids=["protanopia", "deuteranopia", "tritanopia"],
)
def test_the_colours_stay_apart_for_colour_blind_people(vision):
    seen = (np.array([to_rgb(colour) for colour in COLOURS.values()]) ** 2.2 @ np.transpose(vision)).clip(0, 1)
    to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    x, y, z = np.cbrt(seen @ to_xyz.T / to_xyz.sum(axis=1)).T
    lab = np.column_stack((116 * y, 500 * (x - y), 200 * (y - z)))
    assert np.linalg.norm(lab[:, None] - lab, axis=2)[np.triu_indices(len(lab), 1)].min() > 15
