#!/bin/bash
# shellcheck source=tests/scenarios/resources/lib.sh
source "$(dirname "$0")/lib.sh"

traits() {
    cat "/proc/$1/oom_score_adj"
    ps -o cls=,nice= -p "$1"
    grep -E '^(Cap...|NoNewPrivs|Seccomp_filters|VmLck):' "/proc/$1/status"
    grep locked "/proc/$1/limits"
}
main_of() { systemctl show -P MainPID "$1"; }

systemd-run -q --unit ordinary -p Type=exec sleep 1d
ordinary=$(traits "$(main_of ordinary)")
[[ $(traits "$(main_of fenced)") != "$ordinary" ]] || die "fenced has nothing to pass on"
diff <(echo "$ordinary") <(traits "$(main_of fenced-web-0)")

mount -t tmpfs tmpfs /usr/lib/ocf/resource.d
install -D "$(dirname "$0")/agent.sh" /usr/lib/ocf/resource.d/lab/Puppet
kind=ocf text="lab:Puppet folder=$work"
# This driver has traits of its own to pass on.
is "$(nice -n 7 setpriv --no-new-privs "$FENCED_BUILD/lab-drive" t 0 start 20000 $kind "$text")" 'running: '
diff <(echo "$ordinary") <(traits "$(<"$work/pid")")
expect stop 'stopped: '
