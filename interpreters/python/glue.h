// What the parts of the glue around CPython share.

#include <stdbool.h>
#include <stddef.h>

#define EXPORT(name) __attribute__((export_name(name)))

// The host's answer, in the form of `option<list<u8>>`. Whoever asked frees `bytes`.
typedef struct {
    bool is_some;
    char *bytes;
    size_t length;
} Answer;

Answer ask(const char *name, const char *argument, size_t length);
void release(Answer answer);

// True until the author's top level has run. No WASI handle may be opened in that time, since an image keeps none.
extern bool is_loading;

// From here on, CPython's small objects come from one region.
void use_run_allocator(void);
