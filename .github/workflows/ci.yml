name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          # The newest Python also gets the newest NumPy, whose warnings the job above does not see.
          python-version: "3.x"
          check-latest: true
      - run: python -m pip install -e ".[test]"
      - run: python -m pytest -q -n 2 --ignore tests/spark
        env:
          # The tests read and write their own files without naming an encoding.
          PYTHONUTF8: "1"

  action:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Gate a good model
        id: good
        uses: ./
        with:
          policy: policies/binary.yaml
          data: examples/cancer.csv
      - name: Gate a weak model
        id: weak
        continue-on-error: true
        uses: ./
        with:
          policy: policies/binary.yaml
          data: examples/cancer_weak.csv
      - name: Only the good one passed
        env:
          FOUND: ${{ steps.good.outputs.verdict }} ${{ steps.weak.outputs.verdict }} ${{ steps.weak.outcome }}
        run: test "$FOUND" = "pass fail failure"
