/* Ballots, commits and the leader's decisions: election.c and roster.c. */

#define MAY_PROPOSE(l) (LISTS(l, self) || !SEVERAL(l) || !RULE(WHO_MAY_PROPOSE))

#define MAY_EXTEND \
    (ME.role == LEADER && !ME.open && proposals < PROPOSALS && MAY_PROPOSE(ME.committed) && \
     (BALLOT(ME.committed) == ME.promised || !RULE(RECOMMIT)))

/* The first half of a round. A bank that is not yet complete here goes unnamed. */
inline write_slot(names_bank)
{
    printf("node %d writes store %d\n", self, s);
    store[s].promised[self] = ME.promised;
    store[s].accepted[self] = (names_bank -> ME.proposal : store[s].accepted[self]);
    store[s].beat = (self == X -> FRESH : store[s].beat)
}

inline restart_count()
{
    for (k : 0 .. STORES - 1) {
        store[k].counted = store[k].counted & ~(1 << self)
    }
}

inline step_down()
{
    ME.role = FOLLOWER;
    ME.open = false;
    ME.adopt = 0;
    ME.wait = 0;
    restart_count()
}

/* At any time and from any role, which also covers a daemon's restart. Any free ballot will do,
 * so that no node wins every tie. */
#define MAY_CAMPAIGN(b) \
    (b <= BALLOTS && UP && proposals < PROPOSALS && b > ME.promised && b > BALLOT(ME.committed) && \
     (!ballot_owner[b] || ballot_owner[b] == self + 1))

inline campaign()
{
    printf("node %d campaigns with ballot %d\n", self, pick);
    step_down();
    ballot_owner[pick] = self + 1;
    ME.promised = pick;
    ME.role = CAMPAIGNING;
    write_slot(false)
}

inline learn(l)
{
    RAISE(ME.committed, l);
    ME.roster_change = (BEFORE(ME.committed, ME.roster_change) -> ME.roster_change : 0);
    if
    :: ME.phase == JOINING && LISTS(l, self) && ledger[l].incarnation[self] == ME.incarnation ->
        printf("  node %d is admitted\n", self);
        ME.phase = MEMBER;
        ME.heard = (TIMED && self != X && RULE(HEARD_AT_ADMISSION) -> FRESH : ME.heard)
    :: else
    fi
}

/* From anyone's beat, by any way, after any delay. */
#define MAY_LEARN(l) \
    (l <= PROPOSALS && TIMED && UP && ledger[l].committed && BEFORE(ME.committed, l))

inline hear_of_commit()
{
    printf("node %d learns of ledger %d\n", self, pick);
    learn(pick);
    if
    :: BALLOT(pick) > ME.promised -> step_down()
    :: else
    fi
}

inline draft(base)
{
    DRAFT.stamp = STAMP(ME.promised, VERSION(base) + 1);
    DRAFT.parent = base;
    DRAFT.roster = ledger[base].roster;
    DRAFT.roster_stamp = ledger[base].roster_stamp;
    DRAFT.x_gone = ledger[base].x_gone;
    DRAFT.exemption = ledger[base].exemption;
    DRAFT.grant = ledger[base].grant;
    for (i : 0 .. NODES - 1) {
        DRAFT.incarnation[i] = ledger[base].incarnation[i]
    }
}

inline accept()
{
    for (i : 0 .. proposals) {
        forked = forked || ledger[i].stamp == DRAFT.stamp
    }
    if
    :: DRAFT.roster_stamp != ledger[ME.committed].roster_stamp -> ME.roster_change = proposals + 1
    :: else
    fi;
    proposals++;
    ME.proposal = proposals;
    ME.open = true;
    write_slot(true)
}

inline propose_again()
{
    printf("node %d proposes ledger %d again, as %d\n", self, ME.adopt, proposals + 1);
    draft(ME.adopt);
    ME.adopt = 0;
    accept()
}

/* A plan holds, for each node, one of these or the incarnation to admit. */
#define KEEP 0
#define EVICT 8
#define PROVE 9

#define UNLISTED(n, number) (ledger[ME.committed].incarnation[n] < (number))
#define JOINS(n) (TIMED && UNLISTED(n, node[n].incarnation))

/* An order may evict anyone at any time, which covers silence. A later incarnation is the proof
 * for those before it. A leader that is joining always admits itself. */
inline choose_plan()
{
    do
    :: s == NODES -> break
    :: s == self && JOINS(self) -> plan[s] = ME.incarnation; s++
    :: else ->
        if
        :: plan[s] = KEEP
        :: TIMED && LISTS(ME.committed, s) -> plan[s] = EVICT
        :: s == X && WAITING_PROVES(ME.committed) && ME.wait == 0 -> plan[s] = PROVE
        :: JOINS(s) -> plan[s] = node[s].incarnation
        :: TIMED && UNLISTED(s, node[s].incarnation - 1) -> plan[s] = node[s].incarnation - 1
        fi;
        s++
    od
}

inline carry_out(n)
{
    if
    :: plan[n] == KEEP
    :: plan[n] == PROVE ->
        printf("  it proves X dead\n");
        DRAFT.x_gone = true
    :: plan[n] == EVICT ->
        printf("  it evicts node %d\n", n);
        DRAFT.roster = DRAFT.roster & ~(1 << n);
        DRAFT.roster_stamp = proposals + 1
    :: else ->
        printf("  it admits node %d, incarnation %d\n", n, plan[n]);
        DRAFT.roster = DRAFT.roster | 1 << n;
        DRAFT.roster_stamp = proposals + 1;
        DRAFT.incarnation[n] = plan[n];
        DRAFT.x_gone = DRAFT.x_gone && n != X;
        /* It has heard X say that it is joining. Only a lease from before then needs that. */
        ME.heard = (n == X && self != X && !RULE(LEASE_NEEDS_HEEDED_BEAT) -> FRESH : ME.heard)
    fi;
    plan[n] = KEEP
}

inline propose_plan()
{
    count = !TIMED || order != LEAVE_AS_IT_IS;
    for (i : 0 .. NODES - 1) {
        count = count || plan[i] != KEEP
    }
    if
    :: count ->
        printf("node %d proposes ledger %d\n", self, proposals + 1);
        draft(ME.committed);
        for (j : 0 .. NODES - 1) {
            carry_out(j)
        }
        decide_exemption();
        accept()
    :: else
    fi
}

/* The newest committed ledger must descend from every other. */
inline record_commit(l)
{
    printf("  ledger %d is committed\n", l);
    ledger[l].committed = true;
    j = (BEFORE(l, newest) -> l : newest);
    RAISE(newest, l);
    k = newest;
    do
    :: k != j && k != 0 -> k = ledger[k].parent
    :: else -> break
    od;
    forked = forked || k != j
}

inline start_proof()
{
    if
    :: !AWAITS_PROOF(ME.proposal) -> ME.wait = 0
    :: AWAITS_PROOF(ME.proposal) &&
       (LISTS(ME.committed, X) || (ME.role == ADOPTING && RULE(NEW_LEADER_WAITS))) ->
        k = (ME.phase == MEMBER && LISTS(ME.proposal, self)) || !RULE(OUTSIDER_WAITS_IN_FULL);
        ME.wait = (k -> ME.heard : FRESH);
        ME.wait = (ME.wait && !RULE(WHOLE_WAIT) -> ME.wait - 1 : ME.wait)
    :: else
    fi
}

#define PROVES(l) (ledger[l].x_gone && !ledger[ledger[l].parent].x_gone)

inline commit()
{
    GOAL(EVICTION_OF_RUNNING_NODE, running && !LISTS(ME.proposal, X));
    GOAL(PROOF_BY_WAITING, PROVES(ME.proposal) && node[X].phase == ENDED);
    GOAL(PROOF_BY_NEW_LEADER, PROVES(ME.proposal) && node[X].phase == ENDED &&
                              BALLOT(ledger[ME.proposal].roster_stamp) < ME.promised);
    GOAL(PROOF_BY_OUTSIDER, PROVES(ME.proposal) && node[X].phase == ENDED &&
                            !LISTS(ME.proposal, self));
    GOAL(PROOF_AFTER_EXEMPTION, PROVES(ME.proposal) && node[X].phase == ENDED && returned);
    record_commit(ME.proposal);
    start_proof();
    ME.role = LEADER;
    ME.open = false;
    ME.adopt = 0;
    learn(ME.proposal)
}

inline win()
{
    RAISE(ME.adopt, ME.committed);
    if
    :: !MAY_PROPOSE(ME.adopt) -> step_down()
    :: MAY_PROPOSE(ME.adopt) && !RULE(RECOMMIT) -> ME.proposal = ME.adopt; commit()
    :: else -> ME.role = ADOPTING
    fi
}

/* A store that was out of reach at boot may hold a higher promise from the boot before. Nobody has
 * campaigned under that one since, so the role that was won under the lower must end. */
inline see_promises()
{
    if
    :: store[s].promised[self] > ME.promised && RULE(CARRY_PROMISE) ->
        printf("  node %d finds its own promise of %d\n", self, store[s].promised[self]);
        ME.promised = store[s].promised[self];
        if
        :: RULE(YIELD_TO_OWN_PROMISE) || ME.role == CAMPAIGNING -> step_down()
        :: else
        fi
    :: else
    fi;
    if
    :: top > ME.promised && RULE(YIELD_TO_PROMISE) -> step_down()
    :: else
    fi
}

inline count_round()
{
    if
    :: (ME.role == CAMPAIGNING && store[s].promised[self] == ME.promised) ||
       (ME.open && store[s].accepted[self] == ME.proposal) ->
        store[s].counted = store[s].counted | 1 << self;
        if
        :: !ME.open && RULE(ADOPT_HIGHEST) -> RAISE(ME.adopt, highest)
        :: else
        fi;
        count = 0;
        for (i : 0 .. STORES - 1) {
            count = count + (store[i].counted >> self & 1)
        }
        if
        :: count >= MAJORITY || (ME.open && !RULE(COMMIT_ON_MAJORITY)) ->
            restart_count();
            if
            :: ME.open -> commit()
            :: else -> win()
            fi
        :: else
        fi
    :: else
    fi
}

/* Once the proposals are used up, a node with none open will never commit again. When that is
 * true of all, ballots no longer matter. */
inline drop_useless_roles()
{
    count = 0;
    for (i : 0 .. NODES - 1) {
        if
        :: proposals == PROPOSALS && !node[i].open && RULE(RECOMMIT) ->
            count++;
            node[i].heard = 0;
            node[i].adopt = 0;
            node[i].role = (node[i].wait -> LEADER : FOLLOWER);
            for (j : 0 .. STORES - 1) {
                store[j].counted = store[j].counted & ~(1 << i)
            }
        :: else
        fi
    }
    if
    :: count == NODES ->
        for (i : 0 .. NODES - 1) {
            node[i].promised = 0;
            for (j : 0 .. STORES - 1) {
                store[j].promised[i] = 0
            }
        }
        for (i : 0 .. BALLOTS) {
            ballot_owner[i] = 0
        }
    :: else
    fi
}
