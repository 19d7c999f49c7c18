"""Reads a configuration file, and names the key of every mistake in it. No message quotes a secret."""

import difflib
import os
import shutil
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from streamseg.daemon import config
from streamseg.daemon.alarms.rules import CONDITIONS, Rule
from streamseg.daemon.config import Config, Context, Document, NotifyConfig, Source, SourceConfig
from streamseg.errors import UsageError
from streamseg.live.spec import Kind
from streamseg.timeline.labels import NOISE, SILENCE

MAX_CONFIG_BYTES = 4 << 20
DEFAULT_CLEAR_S = 10.0
DEFAULT_ALARMS: dict[str, dict[str, Any]] = {
    "dead_air": {"below_dbfs": -40.0, "below_s": 30.0, "labels": [NOISE, SILENCE], "labels_s": 120.0},
    "source_down": {"down_s": 30.0},
    "leg_dead": {"leg_dead_s": 30.0},
    "out_of_phase": {"out_of_phase_s": 30.0},
    "stuck": {"stuck_s": 60.0},
    "clipping": {"clipping_s": 30.0},
}
_TABLES: dict[str, type[BaseModel]] = {
    "output": config.OutputConfig,
    "http": config.HttpConfig,
    "alarm": config.AlarmConfig,
    "notify": config.NotifyConfig,
    "source": SourceConfig,
}
_PLAINER = {
    "missing": "is missing",
    "model_type": "must be a table",
    "dict_type": "must be a table with a name, such as [alarm.dead_air]",
    "string_pattern_mismatch": "holds a character that is not allowed here",
    "list_type": 'must be a list, in brackets, such as ["one", "other"]',
    "too_short": "is empty; leave the key out to mean all",
    "string_type": "must be text, in quotes",
    "float_type": "must be a number, without quotes",
    "int_type": "must be a whole number, without quotes",
    "bool_type": "must be true or false, without quotes",
}


class ConfigError(UsageError):
    def __init__(self, path: Path, mistakes: list[str]) -> None:
        self.mistakes = [f"{path}: {mistake}" for mistake in dict.fromkeys(mistakes)]
        super().__init__("; ".join(self.mistakes))


def load_config(path: Path, *, read_credentials: bool = True) -> Config:
    """Relative paths in the file start at its folder. The models are loaded too."""
    table = _parse(path)
    try:
        document = Document.model_validate(table, context=Context(path.absolute().parent, read_credentials))
    except ValidationError as error:
        raise ConfigError(path, [_mistake(details, table) for details in error.errors()]) from None
    sources, mistakes = {}, list[str]()
    for index, source in enumerate(document.source):
        rules = dict(_rules(document, source, _key(("source", index)), mistakes))
        folder = document.output.directory / source.name
        sources[source.name] = Source(source.spec(), source.options(), folder, rules, document.output.clips)
    notify = list(_targets(document, mistakes))
    if mistakes:
        raise ConfigError(path, mistakes)
    return Config(path.absolute(), document.output, document.http, notify, sources)


def missing_parts(loaded: Config) -> Iterator[str]:
    """What this machine lacks just now. It may turn up later, so it is no reason to keep other sources off the air."""
    for number, source in enumerate(loaded.sources.values(), 1):
        if source.spec.kind is Kind.FILE and not os.access(source.spec.url, os.R_OK):
            yield f"source[{number}].url (in {source.spec.name!r}): is no URL, mic or file that can be read"
    for number, target in enumerate(loaded.notify, 1):
        if target.command and not shutil.which(target.command[0]):
            yield f"notify[{number}].command: {target.command[0]} is not a program that can be run"
    directory = loaded.output.directory
    nearest = next(path for path in (directory, *directory.parents) if os.access(path, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        yield f"output.directory: {nearest} is not a folder that this user can write"


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) <= MAX_CONFIG_BYTES:
            return tomllib.loads(content.decode("utf-8-sig"))
        mistake = f"is larger than the limit of {MAX_CONFIG_BYTES >> 20} MiB"
    except OSError as error:
        mistake = str(error.strerror)
    except UnicodeDecodeError:
        mistake = "is not UTF-8 text; save it again as UTF-8"
    except ValueError as error:
        mistake = f"is not valid TOML: {error}"
    except RecursionError:
        mistake = "is nested too deeply"
    raise ConfigError(path, [mistake])


def _key(place: tuple[int | str, ...]) -> str:
    """Such as `source[2].url`, counted from 1."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place if part != "[key]")
    return repr("".join(parts)[1:])[1:-1]


def _mistake(details: ErrorDetails, table: Mapping[str, Any]) -> str:
    place, kind = details["loc"], details["type"]
    message = _PLAINER.get(kind) or details["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if kind == "extra_forbidden":
        owner = _TABLES["alarm" if place[-3:-2] == ("alarm",) else str(place[0])] if place[:-1] else Document
        close = difflib.get_close_matches(str(place[-1]).lower(), owner.model_fields, 1)
        message = (
            f"unknown key; did you mean {close[0]}?"
            if close
            else f"unknown key; known here: {', '.join(owner.model_fields)}"
        )
    elif place in (("source",), ("notify",)) and kind != "too_long":
        message = f"needs one or more [[{place[0]}]] tables, with double brackets"
    source = table["source"][place[1]] if place[0] == "source" and place[2:] else {}
    name = f" (in {source['name']!r})" if isinstance(source.get("name"), str) else ""
    return f"{_key(place)}{name}: {message}"


def _rules(document: Document, source: SourceConfig, key: str, mistakes: list[str]) -> Iterator[tuple[str, Rule]]:
    """The defaults, then the file's `[alarm.NAME]`, then the source's own, key by key."""
    known = source.model.labels
    for name in DEFAULT_ALARMS | document.alarm | source.alarm:
        given = {
            field: value
            for alarms in (document.alarm, source.alarm)
            if name in alarms
            for field, value in alarms[name].model_dump(exclude_unset=True).items()
        }
        keys = DEFAULT_ALARMS.get(name, {}) | given
        faults = list(_alarm_faults(keys, [label for label in given.get("labels", ()) if label not in known], known))
        mistakes += [f"{f'{key}.' if name in source.alarm else ''}alarm.{name}{fault}" for fault in faults]
        trip_s = {condition: keys[f"{condition}_s"] for condition in CONDITIONS if f"{condition}_s" in keys}
        if not keys.get("labels"):
            trip_s.pop("labels", None)
        if trip_s and keys.get("enabled", True):
            clear_s, labels = keys.get("clear_s", DEFAULT_CLEAR_S), tuple(keys.get("labels", ()))
            yield name, Rule(trip_s, clear_s, keys.get("below_dbfs", 0.0), labels)


def _targets(document: Document, mistakes: list[str]) -> Iterator[NotifyConfig]:
    """With the names in their filters spelt as their owners spell them. A wrong one would leave a target in silence."""
    alarms = [*DEFAULT_ALARMS, *document.alarm, *(name for source in document.source for name in source.alarm)]
    for number, target in enumerate(document.notify, 1):
        filters = {}
        for key, names in (("sources", [source.name for source in document.source]), ("alarms", alarms)):
            if given := {_folded(name): name for name in getattr(target, key) or ()}:
                known = {_folded(name): name for name in names}
                filters[key] = [name for name in names if _folded(name) in given]
                for name in sorted(given.keys() - known.keys()):
                    hint = "".join(f"; did you mean {known[x]!r}?" for x in difflib.get_close_matches(name, known, 1))
                    mistakes.append(f"notify[{number}].{key}: no {key[:-1]} is named {given[name]!r}{hint}")
        yield target.model_copy(update=filters)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _alarm_faults(keys: Mapping[str, Any], unknown_labels: list[str], known: tuple[str, ...]) -> Iterator[str]:
    for label in unknown_labels:
        yield f".labels: {label!r} is not one of {', '.join(known)}"
    for pair in (("below_dbfs", "below_s"), ("labels", "labels_s")):
        for one, other in (pair, pair[::-1]):
            if one in keys and other not in keys:
                yield f".{other}: is missing, and {one} needs it"
    if keys.keys() <= {"enabled", "clear_s"}:
        yield f": needs a condition, unless it is one of {', '.join(DEFAULT_ALARMS)}"
