/* Runs a fuzz target, without libFuzzer, on the inputs kept in a folder. */
#include <glob.h>

#include "base/file.h"
#include "base/util.h"
#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
    glob_t files;

    REQUIRE(argc == 2 && chdir(argv[1]) == 0 && glob("*", 0, NULL, &files) == 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char *data;
        size_t size;

        fprintf(stderr, "%s\n", files.gl_pathv[i]);
        REQUIRE(file_read(files.gl_pathv[i], (size_t)1 << 20, &data, &size) == 0);
        LLVMFuzzerTestOneInput((uint8_t *)data, size);
        free(data);
    }
    globfree(&files);
    return 0;
}
