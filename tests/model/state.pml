/* The bounds come from the command line:
 *
 *   NODES, STORES  2 or 3, and 1 or 3
 *   MEMBERS        the first roster, a bit for each node
 *   LEADERS        who may lead at first, of nodes 0 and 1, a bit for each
 *   BALLOTS        ballots in all, the first leader's included
 *   PROPOSALS      ledgers after the first, recommits included
 *   LIVES          new incarnations, of all nodes together
 *   GRANTS         exemptions of X
 *   NETWORK        0 leaves out vouches
 *   RESET_AFTER    in ticks; 0 leaves out time, leases and roster changes, to reach more ballots */

#if NODES > 3 || STORES > 3 || BALLOTS > 5 || PROPOSALS > 5 || LIVES > 5 || RESET_AFTER > 5 || \
    GRANTS > 3 || (LIVES + 1) * GRANTS > 8
#error "these bounds do not fit the model's fields"
#endif

#define X 0
#define LEDGERS (PROPOSALS + 1)
#define MAJORITY (STORES / 2 + 1)
#define TIMED (RESET_AFTER > 0)

/* Time is kept as ticks left, so it needs no bound. A beat is FRESH when it is composed, earns no
 * lease once it is below FIRST_USEFUL, and is 0 when reset_after has passed. */
#define TIMEOUT 2
#define FRESH RESET_AFTER
#define FIRST_USEFUL (TIMED -> RESET_AFTER - TIMEOUT + 1 : 1)
#define AGE(ticks) ticks = (ticks -> ticks - 1 : 0)

#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define MIN(a, b) ((a) < (b) -> (a) : (b))

/* Ledgers are named by their index, and never change once proposed. */
typedef Ledger {
    byte stamp;
    unsigned parent : 3;
    unsigned roster_stamp : 3; /* the ledger in which the roster last changed */
    unsigned roster : 3;
    bit committed;
    bit x_gone; /* X is out, and its proof is in */
    unsigned exemption : 2; /* of X */
    unsigned grant : 2;
    byte incarnation[NODES]
}

#define NONE 0
#define GRANTED 1
#define REVOKED 2

#define STAMP(ballot, version) ((ballot) * 8 + (version))
#define BALLOT(l) (ledger[l].stamp / 8)
#define VERSION(l) (ledger[l].stamp % 8)
#define BEFORE(a, b) (ledger[a].stamp < ledger[b].stamp)
#define RAISE(a, b) a = (BEFORE(a, b) -> b : a)
#define LISTS(l, n) (ledger[l].roster >> (n) & 1)
#define SEVERAL(l) ((ledger[l].roster & (ledger[l].roster - 1)) != 0)
#define AWAITS_PROOF(l) (ledger[l].incarnation[X] && !LISTS(l, X) && !ledger[l].x_gone)
#define WAITING_PROVES(l) \
    (AWAITS_PROOF(l) && (ledger[l].exemption == NONE || !RULE(WAIT_NEEDS_NO_EXEMPTION)))

#define JOINING 0
#define MEMBER 1
#define ENDED 2 /* its lease is over: it takes no step, but its services may run on */

#define FOLLOWER 0
#define CAMPAIGNING 1
#define ADOPTING 2
#define LEADER 3

typedef Member {
    unsigned phase : 2;
    unsigned role : 2;
    unsigned incarnation : 3;
    unsigned promised : 3;
    unsigned committed : 3;
    unsigned adopt : 3;
    unsigned proposal : 3;
    bit open;                   /* the proposal awaits its majority */
    unsigned roster_change : 3; /* or 0, once committed has reached it */
    unsigned heard : 3;         /* the newest beat of X that it has seen */
    unsigned wait : 3           /* what is left of the wait for X's proof */
}

#define ME node[self]
#define UP (ME.phase != ENDED)

typedef Store {
    byte promised[NODES];
    byte accepted[NODES];
    unsigned beat : 3; /* in X's slot */

    /* What nodes remember of this store. */
    unsigned counted : 3; /* a bit for each whose promise or proposal has been round it */
    unsigned round : 3;   /* X's beat in its last round */
    unsigned shown : 3    /* the highest accepted ledger that X found */
}

Ledger ledger[LEDGERS];
Member node[NODES];
Store store[STORES];
byte ballot_owner[BALLOTS + 1]; /* node + 1 */
byte proposals, lives;
#define DRAFT ledger[proposals + 1]

/* Every vouch ever sent, by voucher and roster. X may receive each at any time, or never. */
byte vouches[(NODES - 1) * LEDGERS];
#define VOUCH(n, l) vouches[((n) - 1) * LEDGERS + (RULE(SAME_ROSTER) -> ledger[l].roster_stamp : 0)]

byte earned; /* the beat that X's lease runs from */
byte alive;  /* ticks until X's watchdog fires */
bit exempt;  /* and then it never does */
byte grant;  /* the latest that this incarnation of X has taken up */
byte returned; /* a bit for each incarnation and grant that a beat has ever given up */

/* Known to no node. */
byte running; /* the incarnation of X that may be running services, or 0 */
byte proven;  /* its latest incarnation with a proof */
byte newest;  /* the committed ledger with the highest stamp */
bit two_owners, forked, reached, lapsed;

/* Scratch, never carried from one d_step to the next. */
hidden byte i, j, k, top, highest, count, best;
hidden Store spare;

inline copy_store(to, from)
{
    for (k : 0 .. NODES - 1) {
        to.promised[k] = from.promised[k];
        to.accepted[k] = from.accepted[k]
    }
    to.beat = from.beat;
    to.counted = from.counted;
    to.round = from.round;
    to.shown = from.shown
}

#define SORT_KEY(s) \
    (store[s].promised[0] | store[s].promised[1] << 3 | store[s].accepted[0] << 6 | \
     store[s].accepted[1] << 9 | store[s].beat << 12 | store[s].counted << 15 | \
     store[s].round << 18 | store[s].shown << 21)

/* Stores are interchangeable, so one order stands for all six. -DUNSORTED keeps their numbers
 * steady, for reading a counterexample. */
inline sort_stores()
{
#if STORES > 1 && !defined(UNSORTED)
    for (i : 0 .. 2) {
        j = i % 2;
        if
        :: SORT_KEY(j) < SORT_KEY(j + 1) ->
            copy_store(spare, store[j]);
            copy_store(store[j], store[j + 1]);
            copy_store(store[j + 1], spare)
        :: else
        fi
    }
#endif
    skip
}
