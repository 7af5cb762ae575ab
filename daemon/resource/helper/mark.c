#include "daemon/resource/helper/mark.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/util.h"

bool mark_is_set(void)
{
    const char *path = getenv(MARK_VARIABLE);

    return path && access(path, F_OK) == 0;
}

int mark_set(void)
{
    const char *path = getenv(MARK_VARIABLE);

    if (!path)
        return 0;
    mkdir(MARK_FOLDER, 0700);

    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : 0;
}

void mark_clear(void)
{
    const char *path = getenv(MARK_VARIABLE);

    if (path)
        unlink(path);
}
