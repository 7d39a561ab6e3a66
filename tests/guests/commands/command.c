// A WASI command that knows nothing of flatrun. Its input is a JSON string: a verb and its argument.
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int fail(const char *what) {
    perror(what);
    return 3;
}

int main(int argc, char **argv) {
    char verb[16] = "", argument[256] = "";
    if (scanf("\"%15[a-z] %255[^\"]", verb, argument) < 1) {
        fputs("usage: \"verb argument\"\n", stderr);
        return 2;
    }
    if (!strcmp(verb, "cat")) {
        FILE *file = fopen(argument, "r");
        if (!file) return fail(argument);
        for (int byte; (byte = getc(file)) != EOF;) putchar(byte);
    } else if (!strcmp(verb, "touch")) {
        FILE *file = fopen(argument, "w");
        if (!file || fputs("from C", file) < 0 || fclose(file)) return fail(argument);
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
