# shellcheck shell=bash
# For scripts that run in a node of the lab. They set `kind` and `text`, the resource under test.
set -euo pipefail
[[ -d /dev/lab ]] || { echo "this runs only in a node of the lab" >&2; exit 2; }

service=t index=0 timeout_ms=20000 kind='' text=''
work=$(mktemp -d /run/resources.XXXXXX)
trap 'echo "line $LINENO: $BASH_COMMAND failed" >&2' ERR

die() {
    echo "${BASH_SOURCE[-1]}:${BASH_LINENO[-2]}: $1" >&2
    exit 1
}

drive() {
    exec "$FENCED_BUILD/lab-drive" "$service" "$index" "$1" "$timeout_ms" "$kind" "$text"
}

# is TEXT PATTERN: the lines of TEXT, joined by |, match the shell pattern.
is() {
    # shellcheck disable=SC2053
    [[ ${1//$'\n'/|} == $2 ]] || die "got '${1//$'\n'/|}', wanted '$2'"
}

# expect STEPS PATTERN
expect() {
    is "$(drive "$1")" "$2"
}

refute() {
    if "$@" >/dev/null; then die "$* succeeded"; fi
}

eventually() {
    local deadline=$((SECONDS + 30))

    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || die "$* never succeeded"
        sleep 0.02
    done
}

# begin STEPS, and then `finish PATTERN` or `crash`.
begin() {
    : >"$work/said"
    drive "$1" >"$work/said" &
    driver=$!
}

said() {
    eventually grep "^$1" "$work/said"
}

finish() {
    wait "$driver"
    is "$(<"$work/said")" "$1"
}

crash() {
    kill -KILL "$driver"
    wait "$driver" 2>/dev/null || true
}

has_units() {
    systemctl list-units --all --no-legend 'fenced-t[-\\]*' | grep .
}

leaves_nothing() {
    eventually eval '! has_units'
}
