#include "fence/protocol/stamp.h"

void stamp_write(struct writer *out, struct stamp stamp)
{
    write_u64(out, stamp.ballot);
    write_u64(out, stamp.version);
}

struct stamp stamp_read(struct reader *in)
{
    struct stamp stamp;

    stamp.ballot = read_u64(in);
    stamp.version = read_u64(in);
    return stamp;
}

void nodeset_write(struct writer *out, const struct nodeset *set)
{
    write_u64(out, set->words[0]);
    write_u64(out, set->words[1]);
}

struct nodeset nodeset_read(struct reader *in)
{
    struct nodeset set;

    set.words[0] = read_u64(in);
    set.words[1] = read_u64(in);
    return set;
}

void head_write(struct writer *out, const struct head *head)
{
    stamp_write(out, head->stamp);
    stamp_write(out, head->roster_stamp);
    nodeset_write(out, &head->roster);
}

struct head head_read(struct reader *in)
{
    struct head head;

    head.stamp = stamp_read(in);
    head.roster_stamp = stamp_read(in);
    head.roster = nodeset_read(in);
    return head;
}
