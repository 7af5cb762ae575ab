/* X's lease and watchdog, and what the others hear of it: lease.c, pet.c and peers.c.
 *
 * `heard` runs from when the beat was composed. The code counts from when it was seen, which is
 * never earlier, so a proof comes no sooner there than here. */

/* Admission overwrites what a joining node has heard, and nothing reads it before then. */
#define TRACKS_HEARD(n) \
    (TIMED && n != X && (proposals < PROPOSALS || node[n].open) && \
     (node[n].phase == MEMBER || !RULE(HEARD_AT_ADMISSION) || !RULE(OUTSIDER_WAITS_IN_FULL)))

/* What can no longer lengthen the lease would only multiply the states. */
#define USELESS(left) (left <= earned || left < FIRST_USEFUL || node[X].phase == ENDED)

#define MAY_VOUCH(n) \
    ((node[n].phase == MEMBER || !RULE(ONLY_MEMBERS_VOUCH)) && LISTS(node[n].committed, n) && \
     (!node[n].roster_change || !RULE(PROPOSER_GIVES_NONE)))

#define MAY_USE_VOUCHES \
    (!USELESS(FRESH) && ME.phase == MEMBER && LISTS(ME.committed, X) && \
     (!ME.roster_change || !RULE(PROPOSER_USES_NONE)) && \
     (SEVERAL(ME.committed) || !RULE(TWO_MEMBERS_TO_VOUCH)))

/* The worst case: X arms at once, starts a service, and pets at the last legal instant. */
inline extend(left)
{
    GOAL(LEASE_AFTER_LAPSE, exempt && lapsed);
    earned = left;
    alive = (RULE(PET_WINDOW) -> left : left + 1);
    running = (running -> running : node[X].incarnation);
    printf("  X has a lease, and may live for %d ticks\n", alive);
    GOAL(LEASE_OF_NEW_INCARNATION, running > 1);
    GOAL(LEASE_AFTER_EVICTION, !LISTS(newest, X))
}

/* The beat of X that is vouched for may be late, or lost so that this never happens. */
#define MAY_VOUCH_FOR(left) \
    (NETWORK && left <= FRESH && self != X && !USELESS(left) && MAY_VOUCH(self) && \
     left > VOUCH(self, ME.committed) && (LISTS(ME.committed, X) || !RULE(SAME_ROSTER)))

inline vouch_for_x()
{
    printf("node %d vouches under ledger %d\n", self, ME.committed);
    VOUCH(self, ME.committed) = pick;
    ME.heard = (TRACKS_HEARD(self) && RULE(HEARD_ON_NETWORK) -> MAX(ME.heard, pick) : ME.heard)
}

inline renew_by_vouches()
{
    best = (RULE(EVERY_MEMBER_VOUCHES) -> FRESH : 0);
    for (i : 1 .. NODES - 1) {
        if
        :: LISTS(ME.committed, i) ->
            k = VOUCH(i, ME.committed);
            best = (RULE(EVERY_MEMBER_VOUCHES) -> MIN(best, k) : MAX(best, k))
        :: else
        fi
    }
    if
    :: best > earned ->
        printf("X receives its vouches\n");
        GOAL(LEASE_BY_VOUCHES, true);
        GOAL(LEASE_BY_TWO_VOUCHES, ledger[ME.committed].roster == 7);
        extend(best)
    :: else
    fi
}

inline see_beat_of_x()
{
    if
    :: self == X ->
        k = store[s].beat;
        k = (!RULE(WRITE_BEFORE_READ) || (k && !RULE(LEASE_FROM_COMPOSING)) -> FRESH : k);
        store[s].round = MAX(store[s].round, k);
        store[s].shown = highest
    :: TRACKS_HEARD(self) && RULE(HEARD_ON_STORES) -> ME.heard = MAX(ME.heard, store[s].beat)
    :: else
    fi
}

/* The code takes the stores that answered last. Here X gets the best of every majority `j`. */
inline renew_by_stores()
{
    if
    :: node[X].phase == MEMBER && !USELESS(FRESH) ->
        for (j : 1 .. (1 << STORES) - 1) {
            best = FRESH;
            count = 0;
            highest = node[X].committed;
            for (i : 0 .. STORES - 1) {
                if
                :: j >> i & 1 ->
                    count++;
                    best = MIN(best, store[i].round);
                    RAISE(highest, store[i].shown)
                :: else
                fi
            }
            if
            :: best > earned && best >= FIRST_USEFUL &&
               (count >= MAJORITY || !RULE(LEASE_ON_MAJORITY)) &&
               (LISTS(highest, X) || !RULE(LEASE_NEEDS_ROSTER)) ->
                GOAL(LEASE_BY_STORES, true);
                extend(best)
            :: else
            fi
        }
    :: else
    fi
}

inline drop_useless_evidence()
{
    best = FRESH;
    for (i : 1 .. NODES - 1) {
        best = (TRACKS_HEARD(i) -> MIN(best, node[i].heard) : best)
    }
    for (i : 0 .. STORES - 1) {
        store[i].beat = (USELESS(store[i].beat) && store[i].beat <= best -> 0 : store[i].beat);
        if
        :: USELESS(store[i].round) -> store[i].round = 0; store[i].shown = 0
        :: else
        fi
    }
    k = ledger[node[X].committed].roster_stamp;
    for (i : 0 .. (NODES - 1) * LEDGERS - 1) {
        if
        :: vouches[i] && (USELESS(vouches[i]) || (RULE(SAME_ROSTER) && BEFORE(i % LEDGERS, k))) ->
            vouches[i] = 0
        :: else
        fi
    }
}

/* The claiming rounds are one step. Peers do not heed their beats, so they must earn nothing. */
#define CLAIMING_BEAT (RULE(LEASE_NEEDS_HEEDED_BEAT) -> 0 : FRESH)

inline claim_for_x()
{
    earned = 0;
    exempt = false;
    grant = 0;
    proven = (TIMED -> ME.incarnation - 1 : 0);
    for (i : 0 .. (NODES - 1) * LEDGERS - 1) {
        vouches[i] = 0
    }
    for (i : 0 .. STORES - 1) {
        store[i].beat = 0;
        store[i].round = CLAIMING_BEAT;
        store[i].shown = 0;
        for (j : 0 .. NODES - 1) {
            RAISE(store[i].shown, store[i].accepted[j])
        }
    }
}

inline tick()
{
    for (i : 0 .. NODES - 1) {
        AGE(node[i].heard);
        AGE(node[i].wait)
    }
    for (i : 0 .. STORES - 1) {
        AGE(store[i].beat);
        AGE(store[i].round)
    }
    for (i : 0 .. (NODES - 1) * LEDGERS - 1) {
        AGE(vouches[i])
    }
    AGE(alive);
    if
    :: earned == FIRST_USEFUL && exempt ->
        earned = 0;
        lapsed = REACH == LEASE_AFTER_LAPSE
    :: earned == FIRST_USEFUL && !exempt ->
        printf("  X's lease ends\n");
        earned = 0;
        ME.phase = ENDED;
        step_down()
    :: else -> AGE(earned)
    fi
}
