#!/bin/sh
# Usage: scenarios.sh SIMULATE FOLDER
# Plays each scenario there, or in a subfolder, whose `# beds:` line names the simulator, under a few seeds.
set -u

played=0
failed=0
for scenario in "$2"/*.scenario "$2"/*/*.scenario; do
    grep -Eq '^# beds:.* sim( |$)' "$scenario" || continue
    cluster=${scenario%/*}/$(sed -n 's/^# cluster: *//p' "$scenario")
    seeds="1 2 3"
    grep -q '^# slow' "$scenario" && seeds=1
    for seed in $seeds; do
        played=$((played + 1))
        "$1" "$cluster" "$scenario" --seed "$seed" >/dev/null && continue
        echo "Replay: fencectl simulate $cluster $scenario --seed $seed" >&2
        failed=$((failed + 1))
    done
done
echo "Runs: $played. Failed: $failed."
[ "$played" -gt 0 ] && [ "$failed" -eq 0 ]
