/* -DWITHOUT=RULE takes one rule away, and -DREACH=GOAL makes reaching that goal an error.
 * The list in `run` says what each means. */

#define RULE(rule) (WITHOUT != rule)
#define GOAL(goal, condition) reached = reached || (REACH == goal && (condition))

#ifndef WITHOUT
#define WITHOUT 0
#endif
#ifndef REACH
#define REACH 0
#endif

#define WRITE_BEFORE_READ 1
#define LEASE_NEEDS_ROSTER 2
#define LEASE_FROM_COMPOSING 3
#define LEASE_NEEDS_HEEDED_BEAT 4
#define PET_WINDOW 5
#define STOP_BEFORE_CLAIM 6
#define TWO_MEMBERS_TO_VOUCH 7
#define EVERY_MEMBER_VOUCHES 8
#define SAME_ROSTER 9
#define ONLY_MEMBERS_VOUCH 10
#define PROPOSER_GIVES_NONE 11
#define PROPOSER_USES_NONE 12
#define WHO_MAY_PROPOSE 13
#define HEARD_ON_STORES 14
#define HEARD_ON_NETWORK 15
#define HEARD_AT_ADMISSION 16
#define OUTSIDER_WAITS_IN_FULL 17
#define NEW_LEADER_WAITS 18
#define WHOLE_WAIT 19
#define YIELD_TO_PROMISE 20
#define YIELD_TO_OWN_PROMISE 21
#define ADOPT_HIGHEST 22
#define RECOMMIT 23
#define COMMIT_ON_MAJORITY 24
#define LEASE_ON_MAJORITY 25
#define CARRY_PROMISE 26
#define CARRY_ACCEPTED 27

#define EVICTION_OF_RUNNING_NODE 1
#define PROOF_BY_WAITING 2
#define PROOF_BY_NEW_LEADER 3
#define PROOF_BY_OUTSIDER 4
#define LEASE_BY_STORES 5
#define LEASE_BY_VOUCHES 6
#define LEASE_BY_TWO_VOUCHES 7
#define LEASE_OF_NEW_INCARNATION 8
#define LEASE_AFTER_EVICTION 9
