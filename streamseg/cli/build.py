from pathlib import Path
from typing import Annotated

import typer

from streamseg.cli.options import complain
from streamseg.errors import needs_extra


def build(
    stems: Annotated[list[Path], typer.Argument(metavar="STEMS...", help="Stem manifests, or folders that hold one.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the models go.")],
    work: Annotated[Path, typer.Option(metavar="FOLDER", help="Keeps each stage, so that a run resumes.")] = Path(
        "build"
    ),
    public: Annotated[bool, typer.Option(help="Download audio from Debian 12 and GitHub too (8 GB).")] = True,
    hours: Annotated[int, typer.Option(min=1, max=2000, help="How much audio to mix for the encoder.")] = 240,
    steps: Annotated[int, typer.Option(min=20, help="How long to train the encoder.")] = 44_000,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
) -> None:
    """Rebuild the encoder and the shipped models from stems. Takes hours."""
    from streamseg.outputs import Output

    with needs_extra("encoder"):
        from streamseg.training.build import build_models
        from streamseg.training.stems import MANIFEST

    manifests = [path / MANIFEST if path.is_dir() else path for path in stems]
    build_models(manifests, work, work / "made", public=public, hours=hours, steps=steps, seed=seed)
    for made in sorted((work / "made").iterdir()):
        with Output(output / made.name, manifests, complain).writing() as partial:
            partial.write_bytes(made.read_bytes())
