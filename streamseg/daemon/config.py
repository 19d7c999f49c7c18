"""What a configuration may hold (docs/configuration.md). `loading.py` reads one from a file."""

import ipaddress
import logging
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from streamseg.daemon.alarms.rules import Rule
from streamseg.errors import UsageError
from streamseg.grid import FLOOR_DBFS
from streamseg.live.spec import MAX_DELAY_S, TITLE_ENCODING, Kind, SourceSpec
from streamseg.model import SHIPPED_FOLDER, Model, load_model
from streamseg.options import DEFAULT_MODEL, SILENCE_DBFS, Options
from streamseg.secrets import keep_secret

MAX_SOURCES = 2000
MAX_TARGETS = 32
MAX_NAME_BYTES = 200
MIN_TOKEN_CHARACTERS = 8
_CREDENTIAL = re.compile(r"\$\{([\w.-]+)\}")


@dataclass
class Context:
    """What the validators of one file share."""

    folder: Path
    read_credentials: bool = True
    models: dict[str, Model] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)


def _context(info: ValidationInfo) -> Context:
    return info.context or Context(Path.cwd())


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _credential(name: str) -> str:
    if not (folder := os.environ.get("CREDENTIALS_DIRECTORY")):
        raise ValueError(f"${{{name}}} needs LoadCredential= in the unit, or CREDENTIALS_DIRECTORY in the environment")
    try:
        secret = Path(folder, name).read_text("utf-8-sig", "replace").strip("\r\n")
    except OSError as error:
        raise ValueError(f"the credential {error.filename}: {error.strerror}") from None
    keep_secret(secret)
    return secret


def _with_credentials(text: str, info: ValidationInfo, *, is_url: bool = False) -> str:
    """A credential is the whole text, or one part of it. A part of a URL is percent-encoded."""

    def content(match: re.Match[str]) -> str:
        whole = match[0] == text
        if not _context(info).read_credentials:
            return "http://unread.invalid/" if whole else "1234"  # Valid wherever a credential can stand.
        secret = _credential(match[1])
        if is_url and not whole:
            keep_secret(secret := quote(secret, safe=""))
        return secret

    return _CREDENTIAL.sub(content, text)


def _secret(text: str, info: ValidationInfo) -> str:
    secret = _with_credentials(text, info)
    if not (secret.isascii() and secret.isprintable()):
        raise ValueError("must be printable ASCII")
    if len(secret) >= MIN_TOKEN_CHARACTERS:
        keep_secret(secret)
    return secret


def _path(text: object, info: ValidationInfo) -> Path:
    if not (isinstance(text, str) and text and "\0" not in text):
        raise ValueError("must be a path, in quotes")
    return _context(info).folder / os.path.expanduser(text)  # noqa: PTH111  # Path's raises for an unknown user.


def _model(name: object, info: ValidationInfo) -> Model:
    path, models = _path(name, info), _context(info).models
    if (name := str(name)) not in models:
        try:
            models[name] = load_model(name if (SHIPPED_FOLDER / f"{name}.model").is_file() else path)
        except UsageError as error:
            raise ValueError(error) from None
    return models[name]


_Path = Annotated[Path, PlainValidator(_path)]
_Secret = Annotated[str, AfterValidator(_secret)]
_Seconds = Annotated[float, Field(gt=0, le=366 * 86_400)]
_Level = Annotated[float, Field(ge=FLOOR_DBFS, le=0)]
_AlarmName = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]


class _Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, validate_default=True, allow_inf_nan=False, hide_input_in_errors=True
    )


class OutputConfig(_Table):
    directory: _Path = Field(default="timelines")  # type: ignore[assignment]
    retention_days: int | None = Field(default=None, ge=1, le=36_500)
    clips: bool = False
    clips_max_mb: float = Field(default=1000.0, ge=1)


class HttpConfig(_Table):
    listen: str = "127.0.0.1:9470"
    token: _Secret | None = Field(default=None, repr=False)

    @property
    def address(self) -> tuple[str, int]:
        return _address(self.listen)

    @field_validator("listen")
    @classmethod
    def _check_listen(cls, listen: str) -> str:
        _address(listen)
        return listen

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: str | None, info: ValidationInfo) -> str | None:
        if token is None and "listen" in info.data and not is_loopback(_address(info.data["listen"])[0]):
            raise ValueError("is required when http.listen is not a loopback address")
        if token is not None and len(token) < MIN_TOKEN_CHARACTERS:
            raise ValueError(f"must have at least {MIN_TOKEN_CHARACTERS} characters")
        return token


def _address(listen: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([\da-fA-F:.]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63})):(\d{1,5})", listen, re.ASCII)
    if not match or int(match[3]) > 65535:
        raise ValueError('must be a host and a port, such as "127.0.0.1:9470" or "[::1]:9470"')
    return match[1] or match[2], int(match[3])


class AlarmConfig(_Table):
    """Only the keys that are given count: they are laid over those of the alarm with the same name."""

    enabled: bool = True
    below_dbfs: _Level | None = None
    below_s: _Seconds | None = None
    labels: list[str] | None = None
    labels_s: _Seconds | None = None
    down_s: _Seconds | None = None
    leg_dead_s: _Seconds | None = None
    out_of_phase_s: _Seconds | None = None
    stuck_s: _Seconds | None = None
    clipping_s: _Seconds | None = None
    clear_s: _Seconds | None = None


class NotifyConfig(_Table):
    url: str | None = Field(default=None, repr=False)
    webhook: str | None = Field(default=None, repr=False)
    headers: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], _Secret] = Field(default={}, repr=False)
    command: list[Annotated[str, Field(pattern=r"^[^\x00]*$")]] = Field(default=[], repr=False)
    timeout_s: float = Field(default=10.0, gt=0, le=600)
    sources: list[str] | None = Field(default=None, min_length=1)
    alarms: list[str] | None = Field(default=None, min_length=1)
    repeat_s: _Seconds | None = None

    @property
    def title(self) -> str:
        """For messages. It leaves out the path and the arguments, where secrets live."""
        if self.url:
            return f"the {self.url.partition(':')[0]} service"
        return f"the webhook at {urlsplit(self.webhook).hostname}" if self.webhook else f"the command {self.command[0]}"

    @field_validator("url")
    @classmethod
    def _check_url(cls, given: str | None, info: ValidationInfo) -> str | None:
        if given is None:
            return None
        keep_secret(url := _with_credentials(given.strip(), info, is_url=True))
        if _context(info).read_credentials or url == given.strip():
            from apprise import Apprise  # It takes a second and 40 MB, so only for those who use it.

            logging.getLogger("apprise").disabled = True  # Its complaints quote the URL.
            if not Apprise.instantiate(url):
                raise ValueError("is not a URL that Apprise can send to; for a plain JSON POST, use webhook")
        return url

    @field_validator("webhook")
    @classmethod
    def _check_webhook(cls, url: str | None, info: ValidationInfo) -> str | None:
        if url is not None:
            keep_secret(url := _with_credentials(url, info, is_url=True))
            if not re.fullmatch(r"https?://([^/?#]*@)?(\[[\da-fA-F:.]+\]|[\w.-]+)(:\d{1,5})?([/?][!-~]*)?", url):
                raise ValueError("must be an http:// or https:// URL, with spaces and the like percent-encoded")
        return url

    @field_validator("command", mode="before")
    @classmethod
    def _check_command(cls, command: Any, info: ValidationInfo) -> Any:
        if isinstance(command, str):
            raise ValueError('must be a list, such as ["/usr/local/bin/page", "--urgent"]; no shell is used')
        if command and isinstance(command, list) and "/" in str(command[0]):
            return [str(_path(command[0], info)), *command[1:]]
        return command

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if sum(map(bool, (self.url, self.webhook, self.command))) != 1:
            raise ValueError("needs one of url, webhook and command; use a [[notify]] table for each")
        if self.headers and not self.webhook:
            raise ValueError("only a webhook has headers")
        return self


class SourceConfig(_Table):
    name: str
    url: str = Field(repr=False)
    model: Annotated[Model, PlainValidator(_model)] = Field(DEFAULT_MODEL)  # type: ignore[assignment]
    silence_dbfs: _Level = SILENCE_DBFS
    channel: int | None = Field(None, ge=1)
    track: int | None = Field(None, ge=1)
    delay_s: float = Field(0.0, ge=0, le=MAX_DELAY_S)
    stall_s: float = Field(10.0, ge=0.5, le=3600)
    speed: float = Field(1.0, gt=0)
    loop: bool = False
    ca_file: _Path | None = None
    title_encoding: str = TITLE_ENCODING
    alarm: dict[_AlarmName, AlarmConfig] = {}

    def options(self) -> Options[Model]:
        return Options(self.model, self.channel, self.track, self.silence_dbfs)

    def spec(self) -> SourceSpec:
        return SourceSpec(**{key: value for key, value in self if key not in ("model", "silence_dbfs", "alarm")})

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str, info: ValidationInfo) -> str:
        if re.search(r"[/\\\x00-\x1f\x7f-\x9f]", name):
            raise ValueError("names a folder, so it cannot hold /, \\ or a control character")
        if name[:1] in ("", ".") or name != name.strip():
            raise ValueError("names a folder, so it cannot be empty, start with a dot, or have a space at either end")
        if len(os.fsencode(name)) > MAX_NAME_BYTES:
            raise ValueError(f"is longer than {MAX_NAME_BYTES} bytes")
        if name.casefold() in (names := _context(info).names):
            raise ValueError("an earlier source has this name, in some letter case")
        names.add(name.casefold())
        return name

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str, info: ValidationInfo) -> str:
        url = _with_credentials(url.strip(), info, is_url=True)
        kind = _spec(url).kind
        if kind is Kind.STDIN:
            raise ValueError("the daemon does not read standard input; use `streamseg listen -`")
        if kind is Kind.FILE and re.match(r"[^/]*:[^/]*@", url):
            raise ValueError("must start with a protocol, such as http://")
        return str(_path(url, info)) if kind is Kind.FILE or (kind is Kind.PACKETS and "://" not in url) else url

    @field_validator("track", "speed", "loop", "ca_file", "title_encoding")
    @classmethod
    def _check_fits_url(cls, value: Any, info: ValidationInfo) -> Any:
        if "url" in info.data:
            _spec(info.data["url"], **{str(info.field_name): value})
        return value


def _spec(url: str, **options: Any) -> SourceSpec:
    try:
        return SourceSpec("", url, **options)
    except UsageError as error:
        raise ValueError(error) from None


class Document(_Table):
    output: OutputConfig = Field({})  # type: ignore[assignment]
    http: HttpConfig = Field({})  # type: ignore[assignment]
    alarm: dict[_AlarmName, AlarmConfig] = {}
    notify: list[NotifyConfig] = Field([], max_length=MAX_TARGETS)
    source: list[SourceConfig] = Field(min_length=1, max_length=MAX_SOURCES)


@dataclass(frozen=True)
class Source:
    spec: SourceSpec
    options: Options[Model]
    folder: Path
    rules: dict[str, Rule]
    clips: bool

    def is_same_run(self, other: Self) -> bool:
        """Whether one can take the other's place without a new connection. Alarm rules and clips may differ."""
        mine, theirs = (
            (each.spec, each.options.with_model(each.options.model.hash), each.folder) for each in (self, other)
        )
        return mine == theirs


@dataclass(frozen=True)
class Config:
    path: Path
    output: OutputConfig
    http: HttpConfig
    notify: list[NotifyConfig]
    sources: dict[str, Source]

    @property
    def summary(self) -> str:
        counts = {"source": len(self.sources), "alarm target": len(self.notify)}
        return " and ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
