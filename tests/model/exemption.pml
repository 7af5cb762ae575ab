/* X frozen or disarmed: exemption.c, and decide_exemption() in roster.c. */

/* The manager's side may be working from any ledger that X knows to be committed, however old. */
#define BRIEFED(l) \
    (GRANTS && self == X && l <= proposals && ME.phase == MEMBER && LISTS(l, X) && \
     ledger[l].incarnation[X] == ME.incarnation && \
     ((ledger[l].committed && !BEFORE(ME.committed, l)) || !RULE(GRANT_IS_COMMITTED)))

#define MAY_TAKE_UP(l) \
    (BRIEFED(l) && ledger[l].exemption != NONE && \
     (ledger[l].grant > grant || (!exempt && !RULE(GRANT_IS_TAKEN_ONCE))))

inline take_up()
{
    printf("X takes up grant %d\n", ledger[pick].grant);
    grant = ledger[pick].grant;
    exempt = true;
    running = ME.incarnation
}

#define MAY_GIVE_UP(l) \
    (BRIEFED(l) && exempt && ledger[l].exemption == REVOKED && ledger[l].grant == grant && \
     (earned || !RULE(RETURN_NEEDS_LEASE)))

#define RETURN(incarnation, number) (1 << ((incarnation) - 1) * GRANTS + (number) - 1)

inline give_up()
{
    printf("X arms, and gives up grant %d\n", grant);
    exempt = false;
    alive = (earned -> earned : FRESH);
    returned = returned | RETURN(ME.incarnation, grant)
}

/* What the operators want, in one pass of the leader. */
#define LEAVE_AS_IT_IS 0
#define ORDERED 1
#define NOT_ORDERED 2

#define SEES_RETURN \
    ((RULE(RETURN_NAMES_GRANT) -> returned & RETURN(DRAFT.incarnation[X], DRAFT.grant) : returned))

/* The leader may see a beat at any time after it was composed, or never. */
inline choose_order()
{
    if
    :: order = LEAVE_AS_IT_IS
    :: GRANTS && ledger[ME.committed].exemption != GRANTED && ledger[ME.committed].grant < GRANTS ->
        order = ORDERED
    :: ledger[ME.committed].exemption == GRANTED -> order = NOT_ORDERED
    :: ledger[ME.committed].exemption != NONE -> order = NOT_ORDERED; sees = true
    fi
}

inline decide_exemption()
{
    if
    :: order == ORDERED && !AWAITS_PROOF(proposals + 1) ->
        printf("  it grants X an exemption\n");
        DRAFT.exemption = GRANTED;
        DRAFT.grant++
    :: order == NOT_ORDERED ->
        k = DRAFT.incarnation[X] != ledger[ME.committed].incarnation[X] ||
            (!LISTS(proposals + 1, X) && !AWAITS_PROOF(proposals + 1));
        k = k || (sees && (SEES_RETURN || !RULE(CLOSE_NEEDS_RETURN)));
        DRAFT.exemption = (k -> NONE : REVOKED);
        printf("  it revokes the exemption, and closes it: %d\n", k)
    :: else
    fi
}
