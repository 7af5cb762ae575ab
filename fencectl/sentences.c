#include "fencectl/sentences.h"

#include "fencectl/output.h"

void print_why(FILE *out, const json_t *why)
{
    const json_t *line;
    size_t i;

    json_array_foreach(json_object_get(why, "lines"), i, line)
        print_line(out, json_string_value(line) ?: ABSENT);
}

void print_actions(FILE *out, const json_t *actions)
{
    const json_t *action;
    size_t i;

    json_array_foreach(actions, i, action)
        print_line(out, text_at(action, "message", ABSENT));
    if (json_array_size(actions) == 0)
        print_line(out, "No service would start, stop or move.");
}
