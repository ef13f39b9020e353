#!/usr/bin/env bash
# The diff step of action.yml. Inputs arrive as GATE_* variables, and are never read as shell code.
set -euo pipefail
# Only the policies are needed, so large files stay pointers.
export GIT_LFS_SKIP_SMUDGE=1

scratch=$(mktemp -d "$RUNNER_TEMP/diff.XXXXXX")
status=0

# Prints standard input, and adds it to the job summary: indented, so that Markdown shows it as it is.
show() {
    printf '\n### %s\n\n' "$1" >>"$GITHUB_STEP_SUMMARY"
    sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
}

refuse() {
    show "The policy could not be compared" <<<"$1"
    exit 2
}

# Copies the files of the repository $1, as they are at $2, into the folder $3.
copy_at() {
    local commit index entry path depth=()
    if ! commit=$(git -C "$1" rev-parse --verify --quiet --end-of-options "$2^{commit}"); then
        # A checkout usually holds one commit. A complete one must stay complete.
        if [ "$(git -C "$1" rev-parse --is-shallow-repository)" = true ]; then depth=(--depth=1); fi
        git -C "$1" fetch --quiet --no-tags ${depth[@]+"${depth[@]}"} -- origin "$2" || return
        commit=$(git -C "$1" rev-parse FETCH_HEAD)
    fi
    index=$(mktemp -d "$scratch/index.XXXXXX")/index
    GIT_INDEX_FILE=$index git -C "$1" read-tree "$commit" || return
    GIT_INDEX_FILE=$index git -C "$1" checkout-index --all --prefix="$3/" || return
    # A policy may extend one in a submodule.
    while IFS=$'\t' read -r -d '' entry path; do
        if [[ $entry == 160000* && -e $1/$path/.git ]]; then
            copy_at "$1/$path" "${entry##* }" "$3/$path" </dev/null || return
        fi
    done < <(git -C "$1" ls-tree -r -z "$commit")
}

# Compares the policy $2 with its earlier version $1.
compare() {
    local code=0
    "$RUNNER_TEMP/modelgate/bin/modelgate" diff --format=markdown -- "$1" "$2" \
        >"$scratch/result" 2>"$scratch/errors" </dev/null || code=$?
    if [ -s "$scratch/result" ]; then
        { echo && cat "$scratch/result"; } | tee -a "$GITHUB_STEP_SUMMARY"
    else
        show "The policy could not be compared" <"$scratch/errors"
    fi
    if ((code > status)); then status=$code; fi
}

[[ $GATE_POLICY == *[![:space:]]* ]] || refuse "diff-against needs the input policy."
root=$(git rev-parse --show-toplevel) || refuse "diff-against needs a git checkout."
copy_at "$root" "$GATE_DIFF_AGAINST" "$scratch/base" ||
    refuse "diff-against is no commit, branch or tag that git can find or fetch from origin."

while IFS=$' \t\r' read -r policy; do
    if [ -z "$policy" ]; then continue; fi
    [[ $(cd -- "$(dirname -- "$policy")" && pwd -P)/ == "$root"/* ]] || refuse "$policy is not in the repository."
    case $policy in
        "$root"/*) old=$scratch/base${policy#"$root"} ;;
        /*) refuse "Give $policy relative to the working directory." ;;
        *) old=$scratch/base/$(git rev-parse --show-prefix)$policy ;;
    esac
    if [ -d "$old" ]; then
        # The list is of the earlier gates, so that one which has been deleted is an error.
        while IFS= read -r -d '' gate; do
            compare "$old/${gate#./}" "${policy%/}/${gate#./}"
        done < <(cd "$old" && find -L . -type f \( -name '*.gate.yaml' -o -name '*.gate.yml' \) -print0)
    elif [ -e "$old" ]; then
        compare "$old" "$policy"
    else
        show "A new policy, with no earlier version to compare with" <<<"$policy"
    fi
done <<<"$GATE_POLICY"
exit "$status"
