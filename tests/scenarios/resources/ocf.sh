#!/bin/bash
# shellcheck source=tests/scenarios/resources/lib.sh
source "$(dirname "$0")/lib.sh"

agent=/usr/lib/ocf/resource.d/lab/Puppet
mount -t tmpfs tmpfs /usr/lib/ocf/resource.d
kind=ocf text="lab:Puppet folder=$work odd='\$(id) %n \"x\" ;' OCF_CHECK_LEVEL=10"

has() { grep -qxF -- "$2" "$work/$1.env" || die "$1 did not get $2"; }
actions() { is "$(<"$work/log")" "$1" && : >"$work/log"; }
start() { expect start 'running: ' && daemon=$(<"$work/pid") && : >"$work/log"; }

# Not installed.
expect probe,start,stop "not-installed|stopped: cannot run $agent*|failed: cannot run*|stopped: "
install -D "$(dirname "$0")/agent.sh" $agent

# The environment. Only a probe of what is known to run is a recurring monitor.
service=t@3 expect probe 'fit|stopped: *'
for variable in OCF_ROOT=/usr/lib/ocf OCF_RA_VERSION_{MAJOR,MINOR}=1 OCF_RESOURCE_INSTANCE=t@3-0 \
    OCF_RESOURCE_TYPE=Puppet OCF_RESKEY_CRM_meta_{interval=0,timeout=20000} FENCED_INSTANCE=3 \
    "OCF_RESKEY_odd=\$(id) %n \"x\" ;"; do
    has monitor "$variable"
done
refute grep -e ^NOTIFY_SOCKET -e ^OCF_CHECK_LEVEL "$work/monitor.env"
expect start,change,probe 'running: |changed t 0|fit|running: '
has monitor OCF_RESKEY_CRM_meta_interval=100
has monitor OCF_CHECK_LEVEL=10
actions 'monitor|start|monitor'

# Its daemon outlasts the operation, another start and a re-executed systemd, but not a stop.
daemon=$(<"$work/pid")
systemctl daemon-reexec
expect probe,start 'fit|running: |*running: '
touch "$work/speak"
eventually test -e "$work/spoken"
kill -0 "$daemon"
expect stop 'stopped: '
refute kill -0 "$daemon" 2>/dev/null
leaves_nothing

# Exit codes.
for case in '0 fit|running' '1 fit|failed' '2 fit|stopped' '4 fit|failed' '5 not-installed|stopped' \
    '6 fit|stopped' '8 fit|running' '9 fit|failed' '190 fit|running' '255 fit|failed'; do
    echo "${case% *}" >"$work/monitor.status"
    expect probe "${case#* }: *"
    rm "$work/monitor.status"
    expect probe 'fit|stopped: *'
done
echo 6 | tee "$work/start.status" >"$work/stop.status"
expect start,stop "failed: the agent's start returned 6 (not configured): as told|stopped: "
rm "$work"/*.status

# A missing agent cannot vouch for what was started, was found running, or was cut short starting.
has_no_excuse() {
    mv $agent "$work/"
    expect stop 'failed: cannot run*'
    expect probe,stop 'fit|failed: cannot run*|failed: cannot run*'
    mv "$work/Puppet" $agent
    expect stop 'stopped: '
}
start
has_no_excuse
echo 0 >"$work/monitor.status"
expect probe 'fit|running: '
rm "$work/monitor.status"
has_no_excuse
touch "$work/start.hang"
begin start
eventually test -e "$work/start.hanging"
systemctl kill fenced-t-0-start
finish 'failed: *'
rm "$work"/*.hang*
has_no_excuse

# A stop that fails, hangs or lies is never believed. What is left is killed all the same.
start
echo 1 >"$work/stop.status"
expect stop "failed: the agent's stop returned 1 (error): as told"
refute kill -0 "$daemon" 2>/dev/null
echo 0 | tee "$work/monitor.status" >"$work/stop.status"
expect stop "failed: after its stop, the agent's monitor returned 0 *"
rm "$work"/*.status
start
touch "$work"/{stop,monitor}.hang
timeout_ms=500 expect probe,stop 'failed: timed out*|failed: timed out*'
refute kill -0 "$daemon" 2>/dev/null
timeout_ms=500 expect probe 'unknown: timed out*'
rm "$work"/*.hang*
leaves_nothing

# A dead daemon's start: it counts as running, and the next start takes it over.
hang_start() {
    : >"$work/log"
    rm -f "$work/start.hanging"
    touch "$work/start.hang"
    begin start
    eventually test -e "$work/start.hanging"
    crash
}
hang_start
begin probe,start
said running
sleep 0.3 # time enough to do it wrong
rm "$work/start.hang"
finish 'running: |running: '
is "$(grep -c start "$work/log")" 1
expect stop 'stopped: '

# A stop ends it first.
hang_start
expect stop 'stopped: '
refute pgrep -f $agent
rm "$work/start.hang"
actions 'start|stop|monitor'

# A dead daemon's stop must not undo the next start.
start
touch "$work/stop.hang"
begin stop
eventually test -e "$work/stop.hanging"
crash
timeout_ms=200 expect probe 'unknown: an earlier stop is under way'
begin start
sleep 0.3 # time enough to do it wrong
rm "$work/stop.hang"
finish 'running: '
actions 'stop|monitor|start'

# A failed migration leaves it running; an agent that has none is stopped and started.
daemon=$(<"$work/pid")
echo 1 >"$work/migrate_to.status"
expect migrate_to 'failed: *'
kill -0 "$daemon"
rm "$work/migrate_to.status"
expect migrate_to,migrate_from 'stopped: |running: '
for action in migrate_to migrate_from; do
    has $action OCF_RESKEY_CRM_meta_migrate_source=here
    has $action OCF_RESKEY_CRM_meta_migrate_target=there
done
actions 'migrate_to|migrate_to|monitor|migrate_from'
echo 3 | tee "$work/migrate_to.status" >"$work/migrate_from.status"
expect migrate_to,migrate_from 'stopped: |running: '
actions 'migrate_to|stop|monitor|migrate_from|start'

# A dead daemon's migration is not repeated.
touch "$work/migrate_to.hang"
begin migrate_to
eventually test -e "$work/migrate_to.hanging"
crash
rm "$work/migrate_to.status"
begin migrate_to
sleep 0.3 # time enough to do it wrong
rm "$work/migrate_to.hang"
finish 'stopped: '
actions 'migrate_to|monitor'

start
timeout_ms=0 expect stop 'stopped: '
leaves_nothing
umount /usr/lib/ocf/resource.d
