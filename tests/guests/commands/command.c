// A WASI command that knows nothing of flatrun. Its input is a JSON string: a verb and its argument.
// `echo WORDS` and `cat FILE` take arguments instead.
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int fail(const char *what) {
    perror(what);
    return 3;
}

static int cat(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) return fail(path);
    for (int byte; (byte = getc(file)) != EOF;) putchar(byte);
    return 0;
}

int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "echo")) {
        for (int at = 2; at < argc; at++) printf("<%s>", argv[at]);
        return 0;
    }
    if (argc == 3 && !strcmp(argv[1], "cat")) return cat(argv[2]);
    char verb[16] = "", argument[256] = "";
    if (scanf("\"%15[a-z] %255[^\"]", verb, argument) < 1) {
        fputs("usage: \"verb argument\"\n", stderr);
        return 2;
    }
    if (!strcmp(verb, "cat")) {
        return cat(argument);
    } else if (!strcmp(verb, "touch")) {
        FILE *file = fopen(argument, "w");
        if (!file || fputs("from C", file) < 0 || fclose(file)) return fail(argument);
    } else if (!strcmp(verb, "append")) {
        FILE *file = fopen(argument, "a+");
        if (!file || fputs("new", file) < 0 || fseek(file, 0, SEEK_SET) || ftell(file)) return fail(argument);
        for (int byte; (byte = getc(file)) != EOF;) putchar(byte);
    } else if (!strcmp(verb, "count")) {
        DIR *folder = opendir(argument);
        if (!folder) return fail(argument);
        int entries = 0;
        for (struct dirent *entry; (entry = readdir(folder));) entries += entry->d_name[0] != '.';
        printf("{\"entries\": %d}\n", entries);
    } else if (!strcmp(verb, "args")) {
        for (int at = 0; at < argc; at++) printf("%s;", argv[at]);
    } else if (!strcmp(verb, "sleep")) {
        fputs("asleep", stderr);
        sleep(3600);
    } else if (!strcmp(verb, "yes")) {
        for (;;) printf("%4000s\n", "y");
    }
    return 0;
}
