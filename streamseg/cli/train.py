import os
from pathlib import Path
from typing import Annotated

import typer

from streamseg.cli.options import SilenceOption, complain
from streamseg.errors import UsageError, needs_extra
from streamseg.options import SILENCE_DBFS, BackendName, FeaturesName
from streamseg.text import printable


def train(
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA", help="Audio with a label file beside each, one folder for each class, or a stem manifest."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    backend: Annotated[
        BackendName | None, typer.Option(help="By default ape for class folders, and otherwise bdasvm.")
    ] = None,
    features: Annotated[
        FeaturesName | None, typer.Option(help="By default texture for class folders, and otherwise learned.")
    ] = None,
    hours: Annotated[float, typer.Option(min=0.05, max=100, help="How much audio to mix from a stem manifest.")] = 10,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed and data give the same model.")] = 0,
    silence_dbfs: SilenceOption = SILENCE_DBFS,
) -> None:
    """Train a model on your own audio, and score it on parts that were held out."""
    from streamseg.model import save_model
    from streamseg.outputs import Output

    _check_output(output)
    model_file = Output(output, [data], complain)
    model_file.check()
    with needs_extra("train"):
        from streamseg.training.trainer import Trainer

        trainer = Trainer(
            output.stem, backend and backend.value, features and features.value, seed, silence_dbfs, complain
        )
        model, report = trainer.run(data, hours)
    with model_file.writing() as partial:
        save_model(model, partial)
    print(f"{report}Wrote {printable(str(output))}")
    raise typer.Exit(bool(trainer.failed))


def _check_output(output: Path) -> None:
    """Before minutes of work, not after them."""
    from streamseg.model import SHIPPED_FOLDER

    if str(output) in {path.stem for path in SHIPPED_FOLDER.glob("*.model")}:
        raise UsageError(f"--model {output} would mean the shipped model; call the file {output}.model")
    if output.is_dir():
        raise UsageError(f"{output}: is a folder; -o names the model file to write")
    folder = next(parent for parent in output.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"{output}: cannot write in {folder}")
