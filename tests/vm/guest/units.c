#include "tests/vm/guest/units.h"

#include <err.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/util.h"

static bool ends_with(const char *name, const char *suffix)
{
    const char *dot = strrchr(name, '.');

    return dot && strcmp(dot, suffix) == 0;
}

/* Watches before it reads, so that no change falls between the two. */
static bool is_populated(int inotify, const char *cgroup)
{
    char path[PATH_MAX];
    char events[64] = {0};

    snprintf(path, sizeof(path), "%s/cgroup.events", cgroup);
    inotify_add_watch(inotify, path, IN_MODIFY);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, events, sizeof(events) - 1) > 0 && strstr(events, "populated 1");
}

void units_list(int cgroups, int inotify, FILE *list)
{
    char *top[] = {".", NULL};
    FTS *tree =
        fchdir(cgroups) < 0 ? NULL : fts_open(top, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    FTSENT *entry;

    if (!tree)
        err(1, "cannot read the cgroups");
    while ((entry = fts_read(tree))) {
        const char *name = entry->fts_name;

        if (entry->fts_info != FTS_D)
            continue;
        if (entry->fts_level == FTS_ROOTLEVEL || ends_with(name, ".slice")) {
            inotify_add_watch(inotify, entry->fts_path, IN_CREATE | IN_DELETE);
            continue;
        }
        fts_set(tree, entry, FTS_SKIP);
        if (is_populated(inotify, entry->fts_path))
            fprintf(list, "%s\n", name + (name[0] == '_')); /* systemd's escape in cgroup names */
    }
    fts_close(tree);
}
