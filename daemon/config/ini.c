#include "daemon/config/ini.h"

#include <errno.h>
#include <string.h>

#include "daemon/config/utf8.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DOS_END_OF_FILE 0x1a

size_t ini_blank_length(const char *text)
{
    /* No-break, narrow no-break, zero-width and ideographic spaces, and the byte order mark. */
    static const char *const wide[] = {"\u00a0", "\u202f", "\u200b", "\u3000", "\ufeff"};

    if ((unsigned char)*text < 0x80)
        return *text == ' ' || *text == '\t' || *text == '\f';
    for (size_t i = 0; i < ARRAY_SIZE(wide); i++)
        if (strncmp(text, wide[i], strlen(wide[i])) == 0)
            return strlen(wide[i]);
    return 0;
}

static char *skip_blanks(char *text)
{
    for (size_t length; (length = ini_blank_length(text)) > 0;)
        text += length;
    return text;
}

static bool is_comment(char letter)
{
    return letter == '#' || letter == ';';
}

static bool is_quote(char letter)
{
    return letter == '"' || letter == '\'';
}

static bool is_control(char letter)
{
    return ((unsigned char)letter < ' ' && letter != '\t' && letter != '\f') || letter == 0x7f;
}

static bool is_escape(const char *at, char quote)
{
    return quote == '"' && at[0] == '\\' && (at[1] == '"' || at[1] == '\\');
}

char *ini_trim(char *text)
{
    char *start = skip_blanks(text);
    char *end = start;

    for (char *at = start; *at; at = skip_blanks(at))
        end = ++at;
    *end = '\0';
    return start;
}

static char *find_closing_quote(char *opening)
{
    for (char *at = opening + 1; *at; at += is_escape(at, *opening) ? 2 : 1)
        if (*at == *opening)
            return at;
    return NULL;
}

char *ini_strip_comment(char *value)
{
    bool may_open_quote = true; /* an apostrophe within a word opens none */

    for (char *at = value; *at;) {
        char *closing = may_open_quote && is_quote(*at) ? find_closing_quote(at) : NULL;
        char *next = skip_blanks(at);

        may_open_quote = next > at || *at == '=';
        if (next > at && is_comment(*next))
            *at = '\0';
        else
            at = closing ? closing + 1 : MAX(next, at + 1);
    }
    return ini_trim(value);
}

int ini_unquote(char **value, struct error *error)
{
    char quote = **value;

    if (!is_quote(quote))
        return 0;

    char *closing = find_closing_quote(*value);
    if (!closing)
        return error_set(error, -EINVAL, "the closing %c is missing", quote);
    if (closing[1])
        return error_set(error, -EINVAL, "unexpected text after the closing %c", quote);

    char *out = *value;
    for (char *at = *value + 1; at < closing; at++) {
        at += is_escape(at, quote);
        *out++ = *at;
    }
    *out = '\0';
    return 0;
}

/* No item of any list holds a quote, so a list may be quoted whole or item by item. */
static size_t separator_length(const char *text)
{
    return *text == ',' || is_quote(*text) ? 1 : ini_blank_length(text);
}

char *ini_next_item(char **list)
{
    char *item = *list;

    for (size_t length; (length = separator_length(item)) > 0;)
        item += length;
    if (!*item)
        return NULL;

    char *end = item;
    while (*end && separator_length(end) == 0)
        end++;
    *list = end + separator_length(end);
    *end = '\0';
    return item;
}

void ini_write_key(struct writer *out, const char *key, const char *value)
{
    bool quoted = strpbrk(value, "\"'#;") != NULL;

    for (const char *at = value; *at; at++) {
        quoted |= ini_blank_length(at) > 0;
        out->failed |= is_control(*at);
    }
    out->failed |= !utf8_is_valid(value);

    write_bytes(out, key, strlen(key));
    write_bytes(out, " = \"", quoted ? 4 : 3);
    for (const char *at = value; *at; at++) {
        if (quoted && (*at == '"' || *at == '\\'))
            write_u8(out, '\\');
        write_u8(out, (uint8_t)*at);
    }
    if (quoted)
        write_u8(out, '"');
    write_u8(out, '\n');
}

void ini_reader_clear(struct ini_reader *reader)
{
    writer_clear(&reader->copy);
}

static int refuse_control(const struct ini_reader *reader, char letter, struct error *error)
{
    if (letter == '\0' && reader->line == 1)
        return error_set(error, -EINVAL, "this is UTF-16 or not text at all; save it as UTF-8");
    return error_set(error, -EINVAL, "the line holds the control character 0x%02x; remove it",
                     (unsigned)letter);
}

static int take_line(struct ini_reader *reader, char **line, struct error *error)
{
    const char *text = reader->text;
    size_t length = 0;

    reader->line++;
    for (; length < reader->left && text[length] != '\n' && text[length] != '\r'; length++) {
        if (text[length] == DOS_END_OF_FILE && length + 1 == reader->left)
            break;
        if (is_control(text[length]))
            return refuse_control(reader, text[length], error);
    }
    if (length > INI_MAX_LINE_SIZE)
        return error_set(error, -EINVAL, "the line is longer than %zu MiB",
                         INI_MAX_LINE_SIZE >> 20);

    bool is_crlf = length + 1 < reader->left && text[length] == '\r' && text[length + 1] == '\n';
    size_t used = MIN(length + 1 + is_crlf, reader->left);

    reader->text += used;
    reader->left -= used;
    reader->copy.size = 0;
    write_bytes(&reader->copy, text, length);
    write_u8(&reader->copy, 0);
    if (reader->copy.failed)
        return error_set(error, -ENOMEM, "out of memory");
    *line = ini_trim((char *)reader->copy.data);
    return 0;
}

static int read_section(char *line, struct ini_entry *entry, struct error *error)
{
    char *closing = strchr(line, ']');

    if (!closing)
        return error_set(error, -EINVAL, "the closing ] is missing from '%.80s'", line);

    char *rest = skip_blanks(closing + 1);
    if (*rest && !is_comment(*rest))
        return error_set(error, -EINVAL, "unexpected '%.80s' after the ]; put it on its own line",
                         rest);
    *closing = '\0';

    char *type = ini_trim(line + 1);
    char *end = type;
    while (*end && ini_blank_length(end) == 0)
        end++;
    *entry = (struct ini_entry){INI_SECTION, type, skip_blanks(end)};
    *end = '\0';
    return ini_unquote(&entry->value, error);
}

static int read_key(char *line, struct ini_entry *entry, struct error *error)
{
    /* "key: value" is common enough to take, but "fe80::1" on a line of its own is not a key. */
    char *sign = skip_blanks(line + strspn(line, LETTERS "_-"));

    if (*sign != ':' || ini_blank_length(sign + 1) == 0)
        sign = strchr(line, '=');
    if (!sign || sign == line)
        return error_set(error, -EINVAL,
                         "expected 'key = value' or '[section]', not '%.80s' (a value stays on "
                         "one line, and a comment starts with # or ;)",
                         line);
    *sign = '\0';
    *entry = (struct ini_entry){INI_KEY, ini_trim(line), sign + 1};
    return 0;
}

int ini_read(struct ini_reader *reader, struct ini_entry *entry, struct error *error)
{
    while (reader->left > 0) {
        char *line;
        int r = take_line(reader, &line, error);

        if (r < 0)
            return r;
        if (*line && !is_comment(*line))
            return *line == '[' ? read_section(line, entry, error) : read_key(line, entry, error);
    }
    *entry = (struct ini_entry){.kind = INI_END};
    return 0;
}
