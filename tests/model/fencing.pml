/* The lease, the roster and eviction, as fence/protocol/ carries them out. See docs/model.md.
 *
 * Nodes differ only in where they start, so it is enough to follow the lease of one of them, X.
 * The leases of the others may end at any moment, or never. */

#include "switches.pml"
#include "state.pml"
#include "lease.pml"
#include "exemption.pml"
#include "ledger.pml"

/* A store that failed or hung is one that the node does not choose for a while. */
#define EACH_STORE(guard) \
    if \
    :: guard(0) -> s = 0 \
    :: STORES > 1 && guard(1 % STORES) -> s = 1 \
    :: STORES > 1 && guard(2 % STORES) -> s = 2 \
    fi

#define EACH_NUMBER(guard) \
    if \
    :: guard(1) -> pick = 1 \
    :: guard(2) -> pick = 2 \
    :: guard(3) -> pick = 3 \
    :: guard(4) -> pick = 4 \
    :: guard(5) -> pick = 5 \
    fi

#define ANY(s) true
#define WRITABLE(s) (UP && (store[s].promised[self] <= ME.promised || !RULE(CARRY_PROMISE)))

/* These leave out writes and reads from which nobody would learn anything. */
#define BANK_DUE(s) (WRITABLE(s) && BEFORE(store[s].accepted[self], ME.proposal))
#define SLOT_DUE(s) \
    (WRITABLE(s) && (store[s].promised[self] != ME.promised || \
                     (self == X && store[s].beat < FRESH)))
#define WORTH_READING(s) \
    (UP && (ME.role != FOLLOWER || store[s].promised[self] > ME.promised || \
            (self == X && (!USELESS(store[s].beat) || !RULE(WRITE_BEFORE_READ))) || \
            (TRACKS_HEARD(self) && store[s].beat > ME.heard)))

/* The second half of a round. It counts for whatever the node last wrote here, however long ago. */
inline read_slots()
{
    top = 0;
    highest = 0;
    for (i : 0 .. NODES - 1) {
        top = MAX(top, store[s].promised[i]);
        RAISE(highest, store[s].accepted[i])
    }
    see_beat_of_x();
    see_promises();
    count_round()
}

/* life.c. Whether X was busy is settled only now: until then it is taken to be, which is worse. */
inline claim()
{
    lives++;
    step_down();
    ME.phase = JOINING;
    ME.incarnation++;
    ME.heard = (TRACKS_HEARD(self) -> FRESH : 0);
    if
    :: self == X -> claim_for_x()
    :: else
    fi
}

/* All memory is lost. The promise comes back from every store but `s`, or from the only one. */
inline forget_all()
{
    ME.committed = 0;
    ME.roster_change = 0;
    ME.proposal = 0;
    ME.promised = 0;
    for (i : 0 .. STORES - 1) {
        if
        :: (i != s || STORES == 1) && RULE(CARRY_PROMISE) ->
            ME.promised = MAX(ME.promised, store[i].promised[self])
        :: else
        fi;
        store[i].accepted[self] = (RULE(CARRY_ACCEPTED) -> store[i].accepted[self] : 0)
    }
    alive = (self == X -> 0 : alive)
}

inline check()
{
    /* A proof counts from the moment a leader could propose it, which is before any commit. */
    for (i : 0 .. NODES - 1) {
        if
        :: node[i].role == LEADER && WAITING_PROVES(node[i].committed) && node[i].wait == 0 ->
            proven = MAX(proven, ledger[node[i].committed].incarnation[X])
        :: else
        fi
    }
    running = (alive || exempt -> running : 0);
    two_owners = running && running <= proven;
    assert(!two_owners);
    assert(!forked);
    assert(!reached)
}

inline finish_step()
{
    renew_by_stores();
    check();
    drop_useless_roles();
    drop_useless_evidence();
    sort_stores();
    s = 0;
    pick = 0;
    order = LEAVE_AS_IT_IS;
    sees = false
}

proctype Node(byte self)
{
    byte s, pick, plan[NODES], order;
    bit sees;

end:
    do
    :: atomic {
        if
        :: EACH_STORE(SLOT_DUE);
            d_step { write_slot(false) }
        :: EACH_STORE(BANK_DUE);
            d_step { write_slot(true) }
        :: EACH_STORE(WORTH_READING);
            d_step { printf("node %d reads store %d\n", self, s); read_slots() }

        /* Until its first write, a campaign or a proposal could only hold the node back. */
        :: EACH_NUMBER(MAY_CAMPAIGN);
            EACH_STORE(WRITABLE);
            d_step { campaign() }
        :: ME.role == ADOPTING && !ME.open && proposals < PROPOSALS ->
            EACH_STORE(WRITABLE);
            d_step { propose_again() }
        :: MAY_EXTEND ->
            choose_plan(); s = 0;
            choose_order();
            EACH_STORE(WRITABLE);
            d_step { propose_plan() }
        :: EACH_NUMBER(MAY_LEARN);
            d_step { hear_of_commit() }

        :: EACH_NUMBER(MAY_VOUCH_FOR);
            d_step { vouch_for_x() }
        :: d_step { self == X && MAY_USE_VOUCHES -> renew_by_vouches() }

        :: EACH_NUMBER(MAY_TAKE_UP);
            d_step { take_up() }
        :: EACH_NUMBER(MAY_GIVE_UP);
            d_step { give_up() }

        :: d_step {
            lives < LIVES && TIMED ->
            printf("node %d is idle, and takes a new incarnation\n", self);
            alive = (self == X && RULE(STOP_BEFORE_CLAIM) -> 0 : alive);
            claim()
        }
        :: lives < LIVES ->
            EACH_STORE(ANY);
            d_step { printf("node %d reboots\n", self); forget_all(); claim() }

        :: d_step { self == X && TIMED -> printf("a tick passes\n"); tick() }
        fi;
        d_step { finish_step() }
    }
    od
}

/* A settled cluster: MEMBERS are in the roster, the rest are joining, and one of LEADERS leads. */
init {
    byte first;

    atomic {
        if
        :: LEADERS & 1 -> first = 0
        :: LEADERS & 2 -> first = 1
        fi;
        d_step {
            ledger[0].stamp = STAMP(1, 0);
            ledger[0].roster = MEMBERS;
            ledger[0].committed = true;
            for (i : 0 .. NODES - 1) {
                ledger[0].incarnation[i] = LISTS(0, i);
                node[i].incarnation = 1;
                node[i].phase = (LISTS(0, i) -> MEMBER : JOINING)
            }
            node[first].role = LEADER;
            node[first].promised = 1;
            for (i : 0 .. STORES - 1) {
                store[i].promised[first] = 1;
                store[i].round = (LISTS(0, X) -> 0 : CLAIMING_BEAT)
            }
            printf("node %d leads\n", first);
            first = 0
        }
        run Node(0);
        run Node(1);
#if NODES > 2
        run Node(2)
#endif
    }
}
