#!/usr/bin/env bash
# Runs the integrations' tests against the real tools, each in an environment of its own.
# Needs uv and micromamba on PATH.
#
#   .ci/pipelines.sh SCRATCH_FOLDER
set -euo pipefail

mkdir -p "${1:?give a scratch folder}"
scratch=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."

# run_tests NAME TEST_FILE PACKAGE...
run_tests() {
    local venv=$scratch/$1 tests=tests/integrations/$2
    shift 2
    uv venv --quiet --clear --python python3 "$venv"
    uv pip install --quiet --python "$venv" pytest "$@"
    PATH=$venv/bin:$PATH pytest -q -p no:cacheprovider --junitxml="$venv/results.xml" "$tests"
    if grep -q '<skipped' "$venv/results.xml"; then
        echo "$tests: a test was skipped, though all that it needs is installed." >&2
        return 1
    fi
}

run_tests dagster test_dagster.py ".[dagster]"
# The extra is MLflow's client alone; the tests also need its database store.
run_tests mlflow test_mlflow.py ".[mlflow]" mlflow
run_tests airflow test_airflow.py . apache-airflow

micromamba create --yes --quiet --prefix "$scratch/linters" --override-channels -c conda-forge actionlint shellcheck
PATH=$PATH:$scratch/linters/bin MODELGATE_TEST_INSTALLS=1 run_tests ci test_ci.py . pre-commit
