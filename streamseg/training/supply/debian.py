"""Stems cut from Debian 12 packages. All are in Debian's main archive, so their licences allow commercial use."""

import re
import subprocess
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamseg.audio.file import read_file
from streamseg.errors import InputError, UsageError
from streamseg.grid import SAMPLE_RATE, Audio
from streamseg.training.mixer.codecs import write_stem
from streamseg.training.parallel import run_jobs
from streamseg.training.stems import MANIFEST, Stem, write_manifest

MUSIC_INTRO_S = 15
SHORTEST_S = {"speech": 1.5, "music": 12, "noise": 0.25}
HELD_OUT = (
    "asterisk-core-sounds-it-g722",
    "colobot-common-sounds",
    "flare-game",
    "hyperrogue-music",
    "openclonk-data",
)
IN_THE_TESTS = re.compile(r"demo-instruct|Orbital Elevator|ambience/river\.ogg")


@dataclass(frozen=True)
class Pick:
    package: str
    kind: str
    wanted: str
    """A pattern for paths. Its group, if it has one, names the speaker or recording; else the package is one group."""
    unwanted: str = "$^"
    seconds: float = 60
    """How much of each file is used."""
    files: int = 1000


_EACH = r"([^/]+?)[_\d]*\.\w+$"
_PROMPT_SOUNDS = r"silence|beep|tone|monkeys|digits|letters|phonetic"
PICKS = (
    Pick("festvox-ru", "speech", r"/wav/", files=110),
    *(Pick(f"fillets-ng-data-{code}", "speech", r"-([mv])-[^/]*$", files=500) for code in ("cs", "nl")),
    *(
        Pick(f"asterisk-core-sounds-{code}-g722", "speech", r"\.g722$", _PROMPT_SOUNDS, files=130)
        for code in ("en", "es", "fr", "it", "ru")
    ),
    Pick("asterisk-moh-opsound-g722", "music", r"/moh/([^-]+)", seconds=200),
    Pick("fretsonfire-songs-muldjord", "music", r"/songs/", seconds=80),
    Pick("fretsonfire-songs-sectoid", "music", r"/songs/", seconds=80),
    Pick("drascula-music", "music", r"/audio/", seconds=80),
    Pick("supertuxkart-data", "music", r"/music/", r"fast|jingle", seconds=80),
    Pick("hedgewars-data", "music", r"/Music/", seconds=80),
    Pick("xmoto-data", "music", r"/Musics/", seconds=80),
    Pick("btanks-data", "music", r"/tunes/"),
    Pick("nexuiz-music", "music", r"/cdtracks/"),
    Pick("lincity-ng-data", "music", r"/music/"),
    Pick("openclonk-data", "music", r"/Music"),
    Pick("0ad-data", "music", r"/audio/music/"),
    Pick("wesnoth-1.16-music", "music", r"/music/", r"silence"),
    Pick("widelands-data", "music", r"/music/", seconds=50),
    Pick("supertux-data", "music", r"/music/", seconds=40),
    Pick("planetblupi-music-ogg", "music", r"/music/"),
    Pick("hyperrogue-music", "music", r"/music/", seconds=40),
    Pick("freedroidrpg-data", "music", r"/music/", seconds=40),
    Pick("redeclipse-data", "music", r"/sounds/music/", seconds=40),
    Pick("colobot-common-sounds", "music", r"/music/", seconds=40),
    Pick("megaglest-data", "music", r"/factions/\w+/music/"),
    Pick("warzone2100-music", "music", r"/albums/", r"original_soundtrack", seconds=30),
    Pick("singularity-music", "music", r"/music/", seconds=30),
    Pick("naev-data", "music", r"/music/", r"ambient|nebu|void|space", seconds=30),
    Pick("0ad-data", "noise", r"/audio/ambient/\w+/([^/]+)$", r"trade"),
    Pick(
        "0ad-data", "noise", r"/audio/(?:actor/fauna|actor/mounted|actor/ship|actor/siege|resource|attack)/.*?" + _EACH
    ),
    Pick("redeclipse-data", "noise", r"/ambience/(?:morph/)?([^/]+)$", r"ambient\d|waka|signal|critical|jumppad"),
    Pick("ufoai-sound", "noise", r"/ambience/([^/]+)$", r"disco|jingle|radio|news|aliencom|atmo|droning|sand-city"),
    Pick("megaglest-data", "noise", r"/tilesets/\w+/sounds/([^/]+)$", seconds=30),
    Pick("flare-game", "noise", r"/environment/([^/]+)$", r"teleport"),
    Pick("btanks-data", "noise", r"/ambient/(city|country|forest|swamp)"),
    Pick("widelands-data", "noise", r"/data/sound/\w+/" + _EACH, r"spoken|message|lobby"),
    Pick(
        "tuxpaint-stamps-default",
        "noise",
        r"/stamps/(?:animals|vehicles|household|naturalforces|sports)/.*?([^/]+)$",
        r"_desc|cartoon|electronics",
    ),
)


def gather_debian_stems(folder: Path) -> Path:
    """Download the packages into `folder`, cut the stems, and return their manifest. Finished work is kept."""
    manifest = folder / MANIFEST
    if not manifest.exists():
        jobs = [(pick, *found, folder) for pick in PICKS for found in _find(pick, _unpack(pick.package, folder))]
        write_manifest(manifest, filter(None, run_jobs("Cutting Debian's audio", _cut, jobs)))
    return manifest


def _unpack(package: str, folder: Path) -> Path:
    tree = folder / "packages" / package
    if not tree.exists():
        tree.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
            try:
                subprocess.run(["apt-get", "download", package], cwd=scratch, check=True, capture_output=True)
                subprocess.run(["dpkg-deb", "-x", *Path(scratch).glob("*.deb"), "tree"], cwd=scratch, check=True)
            except (OSError, subprocess.CalledProcessError):
                raise UsageError(f"apt-get cannot download {package}; run apt-get update, or use --no-debian") from None
            for path in [*Path(scratch).rglob("*.zip"), *Path(scratch).rglob("*.pk3")]:
                with zipfile.ZipFile(path) as archive:
                    archive.extractall(path.with_suffix(""), [n for n in archive.namelist() if n.endswith(".ogg")])
            Path(scratch, "tree").rename(tree)
    return tree


def _find(pick: Pick, tree: Path) -> list[tuple[Path, str, str]]:
    """Each wanted file, with its path inside the package and its group."""
    found = []
    for path in sorted(tree.rglob("*")):
        name = f"/{path.relative_to(tree)}"
        match = re.search(pick.wanted, name)
        usable = path.suffix in (".ogg", ".opus", ".wav", ".g722") and not path.is_symlink()
        if match and usable and not re.search(pick.unwanted, name) and not IN_THE_TESTS.search(name):
            found.append((path, name, "/".join((pick.package, *match.groups()))))
    return found[:: -(-len(found) // pick.files)] if found else []


def _cut(pick: Pick, source: Path, name: str, group: str, folder: Path) -> Stem | None:
    path = folder / pick.kind / pick.package / f"{source.stem}-{zlib.crc32(name.encode()):08x}.opus"
    if not path.exists():
        length, intro = int(pick.seconds * SAMPLE_RATE), MUSIC_INTRO_S * SAMPLE_RATE * (pick.kind == "music")
        samples = np.zeros(0, np.float32)
        try:
            for block in read_file(source, block_s=10):
                samples = np.append(samples, block.samples) if isinstance(block, Audio) else samples
                if len(samples) >= intro + length:
                    break
        except InputError:
            return None
        if len(samples) < SHORTEST_S[pick.kind] * SAMPLE_RATE:
            return None
        write_stem(path, samples[: intro + length][-length:])
    return Stem(
        path, pick.kind, group, pick.package in HELD_OUT, licence=f"see /usr/share/doc/{pick.package}/copyright"
    )
