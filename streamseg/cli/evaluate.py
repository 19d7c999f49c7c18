import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from streamseg.cli.options import ModelOption, SilenceOption, complain
from streamseg.options import DEFAULT_MODEL, SILENCE_DBFS, Options


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def evaluate(
    data: Annotated[
        list[Path],
        typer.Argument(metavar="DATA...", help="Audio with a label file beside each, or one folder for each class."),
    ],
    model: ModelOption = DEFAULT_MODEL,
    output_format: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
    silence_dbfs: SilenceOption = SILENCE_DBFS,
) -> None:
    """Score a model on labelled audio."""
    from streamseg.evaluation import folders, tables, tally
    from streamseg.model import load_model

    loaded = load_model(model)
    names = loaded.labels
    recordings = folders.with_label_files(folders.find_audio(data), names, complain) or [
        recording
        for path in data
        for recording in folders.whole_files(folders.class_folders(path, folders.find_audio([path]), complain), names)
    ]
    scores = tally.evaluate(Options(loaded, silence_dbfs=silence_dbfs), recordings)
    if output_format is Format.JSON:
        print(json.dumps({"model": loaded.name, "model_hash": loaded.hash, "files": len(recordings), **scores}))
    else:
        parts = (
            tables.summary_table({loaded.name: scores}),
            tables.confusion_table(scores),
            tables.calibration_table(scores),
        )
        print(*parts, sep="\n\n")
