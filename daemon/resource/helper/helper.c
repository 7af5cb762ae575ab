#include "daemon/resource/helper/helper.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "daemon/resource/program.h"

#define EXIT_USAGE 2
#define STATE_FOLDER "/run/resource-agents" /* HA_RSCTMP, which agents expect to exist */

static void tell(const struct ruling *ruling)
{
    char text[RULING_TEXT_SIZE];

    ruling_write(ruling, text);
    if (sd_notifyf(0, "STATUS=%s", text) == 0 && ruling->kind != RULING_BUSY)
        puts(text); /* run by hand */
}

void helper_progress(const char *format, ...)
{
    struct ruling ruling = {.kind = RULING_BUSY};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(ruling.detail, sizeof(ruling.detail), format, arguments);
    va_end(arguments);
    keep_printable(ruling.detail);
    tell(&ruling);
}

static struct ruling seek_program(const char *program)
{
    if (program_exists(program, true) == 0)
        return ruling_make(RULING_ABSENT, "%s does not exist", program);
    return (struct ruling){.kind = RULING_STOPPED};
}

/* Any ruling exits with 0: on a failure, systemd would kill what an agent has started before the
 * agent's stop could run. */
int helper_main(char **words)
{
    const char *kind = words[0] && words[1] && words[2] ? words[0] : "";
    struct ruling ruling;

    if (strcmp(kind, "address") == 0) {
        ruling = address_act(words[1], words + 2);
    } else if (strcmp(kind, "mount") == 0) {
        ruling = mount_act(words[1], words + 2);
    } else if (strcmp(kind, "ocf") == 0) {
        mkdir(STATE_FOLDER, 01755);
        ruling = ocf_act(OCF_ROOT, words[1], words[2]);
    } else if (strcmp(kind, "command") == 0) {
        ruling = seek_program(words[2]);
    } else {
        fputs("Usage: fenced " HELPER_OPTION " address|mount|ocf|command ACTION WORD...\n", stderr);
        return EXIT_USAGE;
    }
    tell(&ruling);
    return EXIT_SUCCESS;
}
