import sys
from pathlib import Path
from typing import Annotated

import typer

from streamseg.cli.options import ChannelOption, ModelOption, SilenceOption, TrackOption, complain
from streamseg.errors import InputError, UsageError
from streamseg.options import DEFAULT_MODEL, SILENCE_DBFS
from streamseg.timeline.labels import WITH_SPEECH


def cut(
    audio: Annotated[Path, typer.Argument(metavar="AUDIO")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A folder for clips, or a .wav, .flac, .mp3 or .m4a file to join them in."),
    ],
    labels: Annotated[
        list[str] | None,
        typer.Option("--labels", metavar="A,B", help="The labels to keep.  [default: the three with speech]"),
    ] = None,
    pad: Annotated[float, typer.Option(metavar="SECONDS", help="Keep this much more on each side.")] = 0.2,
    min_gap: Annotated[float, typer.Option(metavar="SECONDS", help="Join clips that are closer than this.")] = 0.5,
    max_length: Annotated[float | None, typer.Option(metavar="SECONDS", help="Split longer clips at pauses.")] = None,
    kind: Annotated[
        str | None, typer.Option("--format", metavar="F", help="For clips: wav (default), flac, mp3 or m4a.")
    ] = None,
    model: ModelOption = DEFAULT_MODEL,
    channel: ChannelOption = None,
    track: TrackOption = None,
    silence_dbfs: SilenceOption = SILENCE_DBFS,
) -> None:
    """Write the speech, or other labels, as clips with a manifest or as one joined file."""
    from streamseg.audio.find import MEDIA_SUFFIXES
    from streamseg.cutting.selection import select
    from streamseg.cutting.writing import AUDIO_FORMATS, write_clips, write_joined
    from streamseg.text import json_line

    join = output.suffix.lower() in MEDIA_SUFFIXES and not output.is_dir()
    kind = (output.suffix[1:] if join else kind or "wav").lower()
    if kind not in AUDIO_FORMATS:
        raise UsageError(f"cannot write {kind}; the formats are {', '.join(AUDIO_FORMATS)}")
    if audio.exists() and not audio.is_file():
        raise InputError(f"{audio}: cut reads its input twice, so that must be a file")
    if output.exists() and audio.exists() and output.samefile(audio):
        raise UsageError(f"{output} is the input, and would be overwritten")
    if not join and output.exists() and not output.is_dir():
        raise UsageError(f"{output} is not a folder")
    wanted = [name.strip() for names in labels or [] for name in names.split(",") if name.strip()] or WITH_SPEECH
    clips = select(
        audio,
        wanted,
        pad_s=pad,
        min_gap_s=min_gap,
        max_length_s=max_length,
        model=model,
        channel=channel,
        track=track,
        silence_dbfs=silence_dbfs,
    )
    kept = f"{len(clips)} {'clip' if len(clips) == 1 else 'clips'}, {sum(clip.duration for clip in clips):.1f} s"
    if not join:
        complain(f"{kept}, listed in {write_clips(audio, clips, output, kind, track=track, channel=channel)}")
    elif clips:
        sys.stdout.writelines(map(json_line, write_joined(audio, clips, output, kind, track=track, channel=channel)))
        complain(f"{kept}, joined in {output}")
    else:
        complain(f"{audio}: nothing in it is {' or '.join(sorted(wanted))}, so {output} was not written")
