#!/usr/bin/env bash
# The gate step of action.yml. Inputs arrive as GATE_* variables, and are never read as shell code.
set -euo pipefail

scratch=$(mktemp -d "$RUNNER_TEMP/gate.XXXXXX")
arguments=(check --format=github "--report=$scratch/report.json" "--report=$scratch/summary.md")

# Adds an argument for each line of $2 that is not blank, trimmed and with $1 in front.
add() {
    local line
    while IFS=$' \t\r' read -r line; do
        if [ -n "$line" ]; then arguments+=("$1$line"); fi
    done <<<"$2"
}

add --policy= "$GATE_POLICY"
add --rule= "$GATE_RULES"
add --baseline= "$GATE_BASELINE"
add --labels= "$GATE_LABELS"
add --drift-from= "$GATE_DRIFT_FROM"
add --history= "$GATE_HISTORY"
add --model= "$GATE_MODEL"
add --report= "$GATE_REPORTS"
case $GATE_FIRST_RUN in
    true) arguments+=(--first-run) ;;
    false | "") ;;
    *) echo "::error title=modelgate::first-run must be true or false." && exit 2 ;;
esac
arguments+=(--)
add "" "$GATE_DATA"

status=0
"$RUNNER_TEMP/modelgate/bin/modelgate" "${arguments[@]}" 2>"$scratch/errors" || status=$?
cat "$scratch/errors" >&2

verdicts=([0]=pass [1]=fail [2]=error [3]=invalid [4]=inconclusive [70]=error)
# Python also exits 1 when it cannot start, and then there is no report.
# After an error there is one only if several gates were run.
if [ -n "${verdicts[status]:-}" ] && [ -f "$scratch/summary.md" ]; then
    cat "$scratch/summary.md" >>"$GITHUB_STEP_SUMMARY"
    printf 'verdict=%s\nreport=%s\n' "${verdicts[status]}" "$scratch/report.json" >>"$GITHUB_OUTPUT"
else
    # Indented, so that Markdown shows the message as it is.
    { printf '### The gate could not run\n\n' && sed 's/^/    /' "$scratch/errors"; } >>"$GITHUB_STEP_SUMMARY"
    echo verdict=error >>"$GITHUB_OUTPUT"
fi
exit "$status"
