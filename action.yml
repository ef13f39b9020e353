name: modelgate
description: Gate a machine-learning model on its predictions and a policy.
branding: {icon: check-circle, color: green}

inputs:
  policy:
    description: Policy files, or folders whose *.gate.yaml files all run, one a line.
  data:
    description: Files, patterns or folders of predictions, one a line. By default, the policy's own data.
  rules:
    description: More checks, one a line, such as "recall >= 0.8".
  baseline:
    description: The predictions of the model to beat.
  labels:
    description: The truth, if it is in a table of its own.
  drift-from:
    description: The table that drift is measured from.
  history:
    description: The folder that keeps this run and holds earlier ones.
  first-run:
    description: Set to true to skip rules that lack a baseline or need an earlier run.
    default: "false"
  model:
    description: The file or folder whose digest the reports record.
  reports:
    description: Report files to write, one a line. The extension picks the format.
  diff-against:
    description: A commit, branch or tag. The action fails if the policy is looser than it is there.
  working-directory:
    description: The folder that paths are relative to.
    default: "."
  extras:
    description: Extras of the package to install, such as "delta,database".
  python-version:
    description: The Python that runs the gate. The job's own Python is left as it is.
    default: "3.13"

outputs:
  verdict:
    description: pass, fail, inconclusive or invalid; or error, if a gate could not run.
    value: ${{ steps.gate.outputs.verdict || 'error' }}
  report:
    description: The path of the JSON report. Empty if none was written.
    value: ${{ steps.gate.outputs.report }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        # setup-python leaves the environment alone, and its Python may not find its own library without this.
        export LD_LIBRARY_PATH="${PYTHON%/*}/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -I -m venv "$RUNNER_TEMP/modelgate"
        "$RUNNER_TEMP/modelgate/bin/pip" install --quiet --disable-pip-version-check \
          "$(cd "$GITHUB_ACTION_PATH" && pwd)${EXTRAS:+[$EXTRAS]}"

    - id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        GATE_POLICY: ${{ inputs.policy }}
        GATE_DATA: ${{ inputs.data }}
        GATE_RULES: ${{ inputs.rules }}
        GATE_BASELINE: ${{ inputs.baseline }}
        GATE_LABELS: ${{ inputs.labels }}
        GATE_DRIFT_FROM: ${{ inputs.drift-from }}
        GATE_HISTORY: ${{ inputs.history }}
        GATE_FIRST_RUN: ${{ inputs.first-run }}
        GATE_MODEL: ${{ inputs.model }}
        GATE_REPORTS: ${{ inputs.reports }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/*}/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        bash "$GITHUB_ACTION_PATH/.github/action.sh"

    - id: diff
      if: ${{ !cancelled() && steps.install.outcome == 'success' && inputs.diff-against != '' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        GATE_POLICY: ${{ inputs.policy }}
        GATE_DIFF_AGAINST: ${{ inputs.diff-against }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/*}/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        bash "$GITHUB_ACTION_PATH/.github/diff.sh"
