import numpy as np
import pytest

from streamseg.training.mixer.codecs import write_stem
from tests.support import stem


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    """A corpus of the bundled stems, each cut into four groups."""
    folder = tmp_path_factory.mktemp("corpus")
    lines = ["path,kind,group"]
    for kind in ("speech", "music", "noise"):
        for index, part in enumerate(np.array_split(stem(kind), 4)):
            write_stem(folder / f"{kind}{index}.opus", part)
            lines.append(f"{kind}{index}.opus,{kind},{kind}{index}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder / "manifest.csv"
