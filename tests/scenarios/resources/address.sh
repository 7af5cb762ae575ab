#!/bin/bash
# shellcheck source=tests/scenarios/resources/lib.sh
source "$(dirname "$0")/lib.sh"

kind=address
has() { ip -o address show "$1" | grep -F " $2 "; }

text='203.0.113.50/24'
expect probe,start,stop 'not-installed|stopped: *|failed: no interface is in its subnet*|stopped: '

# Its fitness follows the interface, unasked.
text='203.0.113.50/24 near'
begin probe,fitness,fitness
said stopped
ip link add near type veth peer name far
said no-link
ip link set near up
ip link set far up
finish 'not-installed|stopped: *|no-link|fit'

# Removing a subnet's first address keeps the later ones.
ip link set far down
expect start 'failed: near has no link'
ip link set far up
eventually eval 'ip link show near | grep "state UP"'
expect start,start,probe '*running: |*running: |fit|running: '
index=1 text=203.0.113.51/24 expect start '*running: '
expect stop '*stopped: '
refute has near 203.0.113.50/24
has near 203.0.113.51/24 >/dev/null

# Its loss is noticed.
index=1 text=203.0.113.51/24 begin probe,change,probe
said running
ip address flush near
finish 'fit|running: |*changed t 1|not-installed|*: no interface has it'
index=1 text=203.0.113.51/24 expect stop '*stopped: '

# Every copy goes, whatever its interface and prefix.
ip address add 203.0.113.50/32 dev far
ip address add 203.0.113.50/25 dev near
expect probe,stop 'fit|failed: it is on far, where it does not belong|stopped: '
refute eval 'ip -o address | grep -F 203.0.113.50'

# The same link-local address on another link is not it.
text='fe80::50/64 near'
ip address add fe80::50/64 dev far nodad
expect probe,start 'fit|stopped: *|running: '
refute eval 'has near fe80::50/64 | grep tentative'
expect stop '*stopped: '
refute has near fe80::50/64
has far fe80::50/64 >/dev/null

ip link delete near
leaves_nothing
