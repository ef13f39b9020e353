"""Which policies of a folder are gates, and which only look like gates."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from modelgate.errors import Location, Problem
from modelgate.policy.layers import Layer, has_data, read_layers

_GATE = re.compile(r"\.gate\.ya?ml$")
_MISSPELT_GATE = re.compile(r"[._-]gates?(\.y\w*|\.json)?$", re.IGNORECASE)
_MAYBE_POLICY = re.compile(r"\.ya?ml$|\.gate\b", re.IGNORECASE)
# The top-level keys of a policy, in YAML's usual layout or inside braces, as in JSON.
_POLICY_TEXT = re.compile(r"""^(checks|extends) *:|\A\s*\{.*\b(checks|extends)["']?\s*:""", re.M | re.S)
_RENAME = "its name does not end in .gate.yaml or .gate.yml"


class FoundGate(NamedTuple):
    path: str
    # The policy's `name`, or else its path inside the folder without the ending.
    name: str
    # Why it cannot run, if that is known already.
    problem: Problem | None = None


def find_gates(paths: Sequence[str], *, is_data_given: bool) -> tuple[list[FoundGate], list[str]]:
    """Each gate once, in order; and a note for each policy that is left out. A named file always runs."""
    found: dict[Path, FoundGate] = {}
    strays: dict[Path, FoundGate] = {}
    for path in paths:
        own, others = _listed(path)
        found |= {_identity(file.path): file for file in own}
        strays |= {_identity(file.path): file for file in others}
    named = set(map(_identity, paths))
    layers = {place: _layers(file.path) for place, file in found.items()}
    parents = {_identity(layer.path) for own in layers.values() for layer in own[:-1] if layer.path}
    gates, notes = [], []
    for place, file in found.items():
        if place in parents - named and not is_data_given and not has_data(file.path):
            notes.append(f"{file.path} names no data, so it ran only as part of the gates that extend it")
        else:
            name = layers[place][-1].settings.get("name") if layers[place] else None
            gates.append(file._replace(name=name or _GATE.sub("", file.name) or file.path))
    for place, file in strays.items():
        if place in found or place in parents:
            continue
        if _MISSPELT_GATE.search(file.path) and (is_data_given or has_data(file.path)):
            gates.append(_refused(file.path, file.name, f"It looks like a gate, but {_RENAME}. Rename it."))
        else:
            notes.append(f"{file.path} was not run: {_RENAME}")
    return gates, notes


def _listed(path: str) -> tuple[list[FoundGate], list[FoundGate]]:
    """The gates that a path stands for, and the policies among its other files."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path("") is a folder)
        return [FoundGate(path, Path(path).name)], []
    gates, others = [], []
    for file in _walk(Path(path), path, set()):
        if file.problem or _GATE.search(file.path):
            gates.append(file)
        elif _looks_like_policy(file.path):
            others.append(file)
    return gates or [_refused(path, path, "This folder holds no *.gate.yaml file.")], others


def _walk(folder: Path, root: str, seen: set[Path]) -> Iterator[FoundGate]:
    """The files that may be policies. Links are followed, and a folder that cannot be read is a problem."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing)
    except OSError as error:
        yield _refused(str(folder), str(folder), f"This folder cannot be read: {error.strerror}.")
        return
    if folder != Path(root) and ("pyvenv.cfg", False) in entries:
        return
    for name, is_folder in entries:
        if is_folder and not name.startswith(".") and name != "node_modules":
            yield from _walk(folder / name, root, seen)
        elif not is_folder and (_MAYBE_POLICY.search(name) or _MISSPELT_GATE.search(name)):
            yield FoundGate(str(folder / name), (folder / name).relative_to(root).as_posix())


def _refused(path: str, name: str, why: str) -> FoundGate:
    return FoundGate(path, name, Problem(why, Location(path)))


def _identity(path: str) -> Path:
    """What identifies a gate file. Two links to one policy differ, as each finds its inputs beside itself."""
    return Path(os.path.realpath(Path(path).parent), Path(path).name)


def _layers(path: str) -> list[Layer]:
    # The run itself says what is wrong with a policy. A pipe is left for it, as it can be read only once.
    with suppress(Exception):
        return read_layers(Path(path), []) if Path(path).is_file() else []
    return []


def _looks_like_policy(path: str) -> bool:
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(1 << 20)
            # A JSON report has checks too, and may well be named after its gate.
            return _POLICY_TEXT.search(text) is not None and '"verdict":' not in text
    return False
