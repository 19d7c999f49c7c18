"""Imports run one way, and heavy libraries load only where they are used."""

import ast
import subprocess
import sys

import pytest

from tests.support import CLIP, ROOT

LAYERS = [
    {"version", "errors"},
    {"grid", "text", "files", "secrets", "child"},
    {"options", "progress"},
    {"timeline"},
    {"features"},
    {"backends"},
    {"model"},
    {"engine"},
    {"audio"},
    {"formats", "outputs"},
    {"api"},
    {"cutting"},
    {"live"},
    {"reports"},
    {"batch"},
    {"daemon"},
    {"evaluation"},
    {"training"},
    {"cli"},
    {"__init__", "__main__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def test_imports_run_one_way():
    package = ROOT / "streamseg"
    wrong = []
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("streamseg"):
                others = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                wrong += [(str(path), other) for other in others if other != own and HEIGHT[other] >= HEIGHT[own]]
    assert wrong == []


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "av", "rich"}),
        (["segment", CLIP, "--model", "ape"], {"torch", "sklearn", "libsvm", "matplotlib", "aiohttp", "sounddevice"}),
    ],
)
def test_a_command_loads_only_what_it_needs(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "streamseg", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in loaded
    assert not loaded & unwanted
