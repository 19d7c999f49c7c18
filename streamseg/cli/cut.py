import time
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamseg.cli.options import ChannelOption, ModelOption, SilenceOption, TrackOption, complain
from streamseg.cli.output import JobsOption
from streamseg.cli.signals import stop_signals
from streamseg.errors import UsageError
from streamseg.options import DEFAULT_MODEL, MIN_GAP_S, PAD_S, SILENCE_DBFS, Options
from streamseg.timeline.labels import WITH_SPEECH

if TYPE_CHECKING:
    from streamseg.batch.cuts import CutTask
    from streamseg.batch.job import Frames

_PIPE_BLOCK_S = 1.0
_DRAINING_S = 2.0


def cut(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", readable=False, help="Files, folders, or - for standard input.")
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A folder for clips, or a .wav, .flac, .mp3 or .m4a file to join them in."),
    ],
    labels: Annotated[
        list[str] | None,
        typer.Option("--labels", metavar="A,B", help="The labels to keep.  [default: the three with speech]"),
    ] = None,
    pad: Annotated[float, typer.Option(metavar="SECONDS", help="Keep this much more on each side.")] = PAD_S,
    min_gap: Annotated[float, typer.Option(metavar="SECONDS", help="Join clips closer than this.")] = MIN_GAP_S,
    max_length: Annotated[float | None, typer.Option(metavar="SECONDS", help="Split longer clips at pauses.")] = None,
    min_length: Annotated[float, typer.Option(metavar="SECONDS", help="Leave out shorter clips.")] = 0.0,
    kind: Annotated[
        str | None, typer.Option("--format", metavar="F", help="For clips: wav (default), flac, mp3 or m4a.")
    ] = None,
    rate: Annotated[int | None, typer.Option(min=1_000, max=768_000, help="Resample to this rate, in Hz.")] = None,
    mono: Annotated[bool, typer.Option("--mono", help="Mix the channels to one.")] = False,
    model: ModelOption = DEFAULT_MODEL,
    jobs: JobsOption = None,
    channel: ChannelOption = None,
    track: TrackOption = None,
    silence_dbfs: SilenceOption = SILENCE_DBFS,
) -> None:
    """Write the speech, or other labels, as clips with a manifest or as one joined file.

    A second run into the same folder does only what is new, changed or unfinished.
    """
    from streamseg.audio.file import FILE_BLOCK_S
    from streamseg.audio.find import MEDIA_SUFFIXES
    from streamseg.batch.cuts import MANIFEST_SUFFIX, CutTask
    from streamseg.batch.job import FileJob, cached_model
    from streamseg.batch.plan import output_names
    from streamseg.batch.pool import run_here
    from streamseg.batch.run import Run
    from streamseg.cutting.cutter import Cutter
    from streamseg.cutting.finder import ClipRules
    from streamseg.cutting.writing import AUDIO_FORMATS, Encoding
    from streamseg.files import make_folder

    run = Run(inputs, complain)
    joined = output.suffix.lower() in MEDIA_SUFFIXES and not output.is_dir()
    chosen = (output.suffix[1:] if joined else kind or "wav").lower()
    if chosen not in AUDIO_FORMATS:
        raise UsageError(f"cannot write {chosen}; the formats are {', '.join(AUDIO_FORMATS)}")
    if kind and kind.lower() != chosen:
        raise UsageError(f"--format {kind} does not fit the name {output}")
    if joined and run.several:
        raise UsageError("only one recording's clips can be joined; for several, give a folder with -o")
    if output.exists() and not (output.is_file() if joined else output.is_dir()):
        raise UsageError(f"{output} is not a {'plain file' if joined else 'folder'}")
    if any(path.is_dir() and output.is_dir() and path.samefile(output) for path in inputs):
        raise UsageError(f"{output} is an input, so the next run would cut the clips again; choose another -o")
    wanted = [name.strip() for names in labels or [] for name in names.split(",") if name.strip()] or WITH_SPEECH
    rules = ClipRules(frozenset(wanted), pad, min_gap, max_length, min_length)
    rules.check(cached_model(model).labels)
    options = Options(model, channel, track, silence_dbfs)

    found = run.find_inputs(None if joined else output)
    if run.several:
        make_folder(output)  # If it cannot be made, say so before the work.
    piped = not (run.several or found[0].path.is_file())
    cutter = Cutter(rules, Encoding(chosen, rate, mono), output, joined, _PIPE_BLOCK_S if piped else FILE_BLOCK_S)
    tasks = []
    for entry, name in zip(found, output_names(found, ".jsonl"), strict=True):
        target = output if joined else output / name.with_suffix(MANIFEST_SUFFIX)
        tasks.append(CutTask(FileJob(entry.path, options, cached_model(model).hash, cutter), target, complain))
        run.add(tasks[-1])
    try:
        if piped:
            with stop_signals() as signals:
                run.stream(partial(_until_stopped, signals))
        else:
            run.spread(partial(run_here, processes=jobs), "Cutting")
    finally:
        for task in tasks:
            task.clean_up()
    if done := [task for task in tasks if task.has_cut]:
        if joined and not done[0].clip_count:
            what = " or ".join(sorted(wanted)) + (f" for {min_length:g} s" if done[0].short_clips else "")
            complain(f"{found[0].path}: nothing in it is {what}, so {output} was not written")
        else:
            place = f"in {output}" if run.several else f"{'joined' if joined else 'listed'} in {done[0].output.path}"
            complain(_totals(done, place, min_length))
    run.sum_up("cut", to_folder=not joined)
    raise typer.Exit(1 if run.failed else 0)


def _totals(tasks: "list[CutTask]", place: str, min_length_s: float) -> str:
    count, short = sum(task.clip_count for task in tasks), sum(task.short_clips for task in tasks)
    text = f"{count} {'clip' if count == 1 else 'clips'}, {sum(task.clips_s for task in tasks):.1f} s, {place}"
    if len(tasks) > 1 and (empty := sum(not task.clip_count for task in tasks)):
        text += f"; none from {empty} of the files"
    return text + (f"; {short} under {min_length_s:g} s left out" if short else "")


def _until_stopped(signals: list[int], frames: "Frames") -> "Frames":
    """Ctrl-C ends the audio, so that the open clip is kept. What is already on its way gets a moment to arrive."""
    for frame in frames:
        yield frame
        if signals:
            break
    end_s = time.monotonic() + _DRAINING_S
    yield from takewhile(lambda _: time.monotonic() < end_s, frames)
