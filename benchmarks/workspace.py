"""The work folder: an environment for each tool, the generated tables, and scratch space."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SCRIPTS = ROOT / "benchmarks" / "scripts"

# Each tool has its own environment: their pins conflict, and pandas would slow the others' imports.
PACKAGES = {
    "modelgate": ["-e", f"{ROOT}[text]", "pytest"],
    "tables": ["polars", "numpy", "xlsxwriter"],
    "polars-ds": ["polars-ds"],
    "polarbearings": ["polarbearings"],
    "rapidstats": ["rapidstats", "pyarrow"],
    "scors": ["scors", "polars", "numpy"],
    "scikit-learn": ["scikit-learn", "pandas", "pyarrow"],
    "MLflow": ["mlflow"],
    "Evidently": ["evidently==0.7.23", "pandas<3", "pyarrow"],
    "Deepchecks": ["deepchecks==0.19.1", "scikit-learn==1.5.*", "numpy<2", "pyarrow<21", "setuptools<80"],
    "pytrec_eval-terrier": ["pytrec_eval-terrier", "polars"],
    "jiwer": ["jiwer", "polars"],
    "sacreBLEU": ["sacrebleu", "polars"],
    "SciPy": ["scipy", "polars"],
    "utilsforecast": ["utilsforecast", "polars", "pyarrow"],
    "NannyML": ["nannyml==0.13.1", "pyarrow", "statsmodels"],
    "pandera": ["pandera[polars]"],
    "dataframely": ["dataframely"],
    "pointblank": ["pointblank", "polars", "importlib_resources"],
}
VARIABLES = {
    name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))
} | {
    "DO_NOT_TRACK": "1",
    "NML_DISABLE_USAGE_LOGGING": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DISABLE_DEEPCHECKS_ANONYMOUS_TELEMETRY": "true",
    "DISABLE_LATEST_VERSION_CHECK": "true",
}


class Failed(Exception):
    """A tool did not install, did not run, or gave other values."""


def call(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), env=VARIABLES, capture_output=True, text=True)
    if done.returncode:
        raise Failed(last_line(done.stderr or done.stdout))
    return done.stdout


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()[:200]


@dataclass
class Workspace:
    folder: Path
    pythons: dict[str, Path] = field(default_factory=dict)

    def python(self, tool: str) -> Path:
        if tool not in self.pythons:
            self.pythons[tool] = self._install(tool)
        return self.pythons[tool]

    def versions(self, tool: str, packages: Sequence[str]) -> dict[str, str]:
        """Read from the names of the installed packages' folders, which costs no process."""
        installed = self.python(tool).parent.parent.glob("lib/*/site-packages/*.dist-info")
        found = dict(path.stem.lower().split("-") for path in installed)
        return {name: found[key] for name in packages if (key := name.lower().replace("-", "_")) in found}

    def table(self, name: str, rows: int) -> Path:
        """`name` is a kind of table and a format, as scripts/tables.py knows them; Parquet by default."""
        kind, _, form = name.partition(".")
        path = self.folder / "data" / f"{kind}-{rows}.{form or 'parquet'}"
        if not path.exists():
            print(f"Writing {path}", file=sys.stderr)
            call(self.python("tables"), SCRIPTS / "tables.py", kind, rows, path)
        return path

    def result(self, key: str) -> Path:
        (self.folder / "results").mkdir(parents=True, exist_ok=True)
        return self.folder / "results" / f"{key}.json"

    def scratch(self, name: str) -> Path:
        folder = self.folder / "scratch" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def _install(self, tool: str) -> Path:
        home = self.folder / "envs" / tool.lower()
        python, stamp = home / "bin" / "python", home / "installed.json"
        project = (ROOT / "pyproject.toml").read_text() if tool == "modelgate" else ""
        wanted = json.dumps([PACKAGES[tool], project])
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Installing {tool}", file=sys.stderr)
            call(self._uv(), "venv", "--allow-existing", "--python", sys.executable, home)
            call(self._uv(), "pip", "install", "--compile-bytecode", "--python", python, *PACKAGES[tool])
            stamp.write_text(wanted)
        if tool == "modelgate":
            # An installed package has its bytecode; an editable one must not be timed compiling.
            call(python, "-m", "compileall", "-q", ROOT / "modelgate", SCRIPTS)
        return python

    def _uv(self) -> Path:
        home = self.folder / "envs" / "uv"
        if not (home / "bin" / "uv").exists():
            call(sys.executable, "-m", "venv", home)
            call(home / "bin" / "pip", "install", "uv")
        return home / "bin" / "uv"
