#!/bin/bash
# An OCF agent that does as the files in its folder say. It keeps a daemon while it runs.
# ACTION.hang holds that action up while it exists. ACTION.status is what it returns instead of acting.
folder=${OCF_RESKEY_folder:?}
cd "$folder" || exit 6
env >"$1.env"
echo "$1" >>log
while [[ -e $1.hang ]]; do
    touch "$1.hanging"
    sleep 0.02
done
if [[ -e $1.status ]]; then
    echo "ocf-exit-reason:as told" >&2
    exit "$(<"$1.status")"
fi
case $1 in
start | migrate_from)
    # It keeps the agent's standard error, and writes to it.
    setsid bash -c 'while :; do [[ ! -e speak ]] || { echo hello >&2 && mv speak spoken; }; sleep 0.02; done' &
    echo $! >pid
    ;;
stop | migrate_to) rm -f pid ;; # leaving the daemon behind
monitor) [[ -e pid ]] && kill -0 "$(<pid)" || exit 7 ;;
*) exit 3 ;;
esac
