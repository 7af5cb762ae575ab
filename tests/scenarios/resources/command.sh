#!/bin/bash
# shellcheck source=tests/scenarios/resources/lib.sh
source "$(dirname "$0")/lib.sh"

kind=unit text=later.service
expect probe 'not-installed|stopped: '
printf '[Service]\nExecStart=/bin/sleep 1d\n' >/run/systemd/system/later.service
eventually eval 'drive probe | grep -x fit'
expect migrate_from,migrate_to 'running: |stopped: '

kind='command'
text=no-such-program expect probe 'not-installed|stopped: '
text='sleep' expect probe 'fit|stopped: '
text=$work/run
expect probe 'not-installed|stopped: '
index=1 expect probe 'fit|stopped: ' # an earlier resource may mount it
printf '#!/bin/sh\nenv >%s/env.new; mv %s/env.new %s/env; exec sleep 1d\n' "$work"{,,} >"$work/run"
chmod +x "$work/run"
service=t@7 expect probe,start 'fit|stopped: |running: '
eventually grep -x FENCED_INSTANCE=7 "$work/env"
is "$(systemctl show -P Slice 'fenced-t\x407-0.service')" system.slice
service=t@7 expect stop 'stopped: '

# Children that keep forking, and ignore TERM.
text="env --ignore-signal=TERM bash -c 'spawn() { sleep 0.01; spawn & }; spawn; sleep 1d' forker"
expect start 'running: '
eventually eval "[[ \$(pgrep -cf 'forker$') -gt 0 ]]"
timeout_ms=300 expect stop 'stopped: *'
refute pgrep -f 'forker$'

# A cleanup runs to its end each time, and leaves nothing.
text="sh -c 'echo once >>$work/cleaned; sleep 600 &'"
expect cleanup,cleanup 'stopped: |stopped: '
is "$(<"$work/cleaned")" 'once|once'
refute pgrep -fx 'sleep 600'
text="sh -c 'exit 4'" expect cleanup 'failed: it is failed (exit-code, status 4)'
text='sleep 600'
timeout_ms=300 expect cleanup 'failed: *time*'
begin cleanup
eventually pgrep -fx '(/usr)?(/bin/)?sleep 600'
crash
expect stop 'stopped: *'
refute pgrep -f 'sleep 600$'
leaves_nothing
