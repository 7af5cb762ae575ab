#pragma once

/* Readers for struct key, by the type of the field that they fill. */

#include "daemon/config/parser.h"

/* char[NAME_SIZE] */
int value_name(struct parser *parser, const struct key *key, char *value, void *field);
/* char[PATH_MAX]; the path must be absolute */
int value_path(struct parser *parser, const struct key *key, char *value, void *field);
/* bool */
int value_bool(struct parser *parser, const struct key *key, char *value, void *field);
/* unsigned, from key->min to key->max */
int value_count(struct parser *parser, const struct key *key, char *value, void *field);
/* unsigned, from 0 to 100, with or without the % */
int value_percent(struct parser *parser, const struct key *key, char *value, void *field);
/* uint64_t nanoseconds, from key->min to key->max */
int value_duration(struct parser *parser, const struct key *key, char *value, void *field);
/* uint64_t bytes */
int value_size(struct parser *parser, const struct key *key, char *value, void *field);
/* An enum, from key->choices */
int value_choice(struct parser *parser, const struct key *key, char *value, void *field);

/* Drops repeated slashes and "." parts, so that two spellings of a path compare equal. */
void path_simplify(char *path);
