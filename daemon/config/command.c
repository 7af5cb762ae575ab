#include "daemon/config/command.h"

#include <errno.h>
#include <string.h>

#include "daemon/config/ini.h"

static bool is_curly_quote(const char *at)
{
    return strncmp(at, "\u201c", 3) == 0 || strncmp(at, "\u2018", 3) == 0 ||
           strncmp(at, "\u201e", 3) == 0;
}

static int read_word(const char **text, struct writer *words, struct error *error)
{
    const char *at = *text;
    char quote = 0;

    if (is_curly_quote(at))
        return error_set(error, -EINVAL, "%.3s does not quote; use a plain \" or '", at);
    for (; *at && (quote || ini_blank_length(at) == 0); at++) {
        if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = (char)(quote ? 0 : *at);
            continue;
        }
        if (*at == '\\' && !quote && !at[1])
            return error_set(error, -EINVAL, "it ends in a backslash, but must stay on one line");
        if (*at == '\\' && (!quote || (quote == '"' && at[1] && strchr("\"\\$`", at[1]))))
            at++;
        write_u8(words, (uint8_t)*at);
    }
    if (quote)
        return error_set(error, -EINVAL, "the closing %c is missing", quote);
    write_u8(words, 0);
    *text = at;
    return 0;
}

static int split(const char *text, char ***argv, struct error *error)
{
    CLEANUP(writer_clear) struct writer words = {0};
    size_t count = 0;

    while (*text) {
        size_t blank = ini_blank_length(text);
        int r = blank > 0 ? 0 : read_word(&text, &words, error);

        if (r < 0)
            return r;
        text += blank;
        count += blank == 0;
    }
    if (count == 0)
        return error_set(error, -EINVAL, "it names no program");

    char **list = words.failed ? NULL : malloc((count + 1) * sizeof(char *) + words.size);
    if (!list)
        return -ENOMEM;

    char *word = memcpy(list + count + 1, words.data, words.size);
    for (size_t i = 0; i < count; i++, word += strlen(word) + 1)
        list[i] = word;
    list[count] = NULL;
    *argv = list;
    return 0;
}

static bool is_quoted_whole(const char *text, char *const *argv)
{
    return (text[0] == '"' || text[0] == '\'') && text[strlen(text) - 1] == text[0] && !argv[1];
}

/* "/opt/my app/run" may be a path with a space, or /opt/my and an argument. */
static bool may_be_one_path(const char *whole, char *const *argv)
{
    const char *second = argv[1];

    return whole[0] == '/' && second && !strchr("/-.", second[0]) &&
           second[strcspn(second, "/:= ")] == '/';
}

static int check_program(const char *program, struct error *error)
{
    const char *option = strstr(program, " -");

    if (!*program)
        return error_set(error, -EINVAL, "it names no program");
    if (option && option[2] != ' ')
        return error_set(error, -EINVAL,
                         "the quotes make '%.80s' the program's name; remove the outer ones",
                         program);
    if (program[0] != '/' && strchr(program, '='))
        return error_set(error, -EINVAL,
                         "no shell runs it, so '%.80s' sets nothing; put 'env' before it", program);
    if (program[0] != '/' && strchr(program, '/'))
        return error_set(error, -EINVAL,
                         "the program '%.80s' must be an absolute path or a bare name", program);
    return 0;
}

int words_split(const char *text, char ***argv, struct error *error)
{
    CLEANUP(freep) char **words = NULL;
    int r = split(text, &words, error);

    if (r < 0)
        return r;
    if (is_quoted_whole(text, words) && *ini_trim(words[0]))
        return split(words[0], argv, error);
    *argv = TAKE_PTR(words);
    return 0;
}

int command_split(const char *text, char ***argv, struct error *error)
{
    CLEANUP(freep) char **words = NULL;
    int r = split(text, &words, error);

    if (r < 0)
        return r;
    if (is_quoted_whole(text, words)) {
        CLEANUP(freep) char **whole = TAKE_PTR(words);

        r = split(whole[0], &words, error);
        if (r < 0)
            return r;
        if (may_be_one_path(whole[0], words))
            return error_set(error, -EINVAL,
                             "%.80s may be one path, or a program and its arguments; remove the "
                             "quotes, and put a backslash before each space of a path",
                             text);
    }
    r = check_program(words[0], error);
    if (r == 0)
        *argv = TAKE_PTR(words);
    return r;
}
