from pathlib import Path
from typing import Annotated

import typer

from streamseg.cli.options import ModelOption, SilenceOption, complain
from streamseg.errors import InputError
from streamseg.options import DEFAULT_MODEL, SILENCE_DBFS


def classify(
    inputs: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Audio files, or folders of them.")],
    model: ModelOption = DEFAULT_MODEL,
    silence_dbfs: SilenceOption = SILENCE_DBFS,
) -> None:
    """Give each whole file one label, as a line of JSON."""
    from streamseg import api
    from streamseg.audio.find import find_inputs
    from streamseg.model import load_model
    from streamseg.text import json_line

    loaded = load_model(model)
    failures = []

    def fail(error: InputError) -> None:
        failures.append(error)
        complain(error)

    for path, _ in find_inputs(inputs, fail):
        try:
            label, confidence = api.classify(path, model=loaded, silence_dbfs=silence_dbfs)
        except InputError as error:
            fail(error)
        else:
            print(
                json_line({"file": str(path), "label": label, "confidence": round(confidence, 3)}), end="", flush=True
            )
    raise typer.Exit(bool(failures))
