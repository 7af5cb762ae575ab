#pragma once

/* Notices to the journal, through a thread of its own: a stalled journald delays nothing, and what
 * does not fit the queue meanwhile is counted and dropped. */

#include "base/notice.h"

struct journal;

int journal_new(struct journal **made);

/* Gives what is queued a moment to be written. The thread lasts as long as the process. */
void journal_flush(struct journal *journal);

struct notice_sink journal_sink(struct journal *journal);
