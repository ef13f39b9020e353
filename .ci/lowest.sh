#!/usr/bin/env bash
# Runs a quick share of the tests on the lowest versions that pyproject.toml allows. Needs uv on PATH.
#
#   .ci/lowest.sh SCRATCH_FOLDER
set -euo pipefail

mkdir -p "${1:?give a scratch folder}"
scratch=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."

# Compiling every module would take longer than the tests.
export UV_COMPILE_BYTECODE=0
venv=$scratch/lowest
install() { uv pip install --quiet --python "$venv" "$@"; }
uv venv --quiet --clear --python python3 "$venv"
install --resolution lowest-direct -e ".[delta]" "pytest>=8"
# The tests' own libraries may be new, but must not raise what is installed.
uv pip freeze --quiet --python "$venv" --exclude-editable >"$venv/pins.txt"
install --constraint "$venv/pins.txt" -e ".[test]"
PATH=$venv/bin:$PATH
pytest -q -p no:cacheprovider tests/readers/test_formats.py tests/cli/test_check_command.py

# pytest loads the plugin in every project, whatever its own version.
project=$(mktemp -d "$scratch/project.XXXXXX")
cp examples/cancer.csv "$project"
cd "$project"
uv pip uninstall --quiet --python "$venv" pytest-xdist hypothesis
echo "def test_nothing(): pass" >test_other.py
install pytest==6.2.5 pluggy==0.13.1
pytest -q
echo "{data: cancer.csv, checks: [auc >= 0.9]}" >cancer.gate.yaml
if pytest -q >refusal.txt 2>&1; then
    echo "pytest 6 must refuse a gate file, not skip it." >&2
    exit 1
fi
grep "need pytest 7" refusal.txt
install pytest==7.0.0 pluggy==0.13.1
pytest -q cancer.gate.yaml
