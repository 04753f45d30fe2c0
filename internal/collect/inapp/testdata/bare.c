// A program that needs no library but libc.so.6. It marks the version of that.
#include "program.h"

#include <gnu/libc-version.h>

WEAK void *dlsym(void *handle, const char *name); // as a module that libc loads by itself may call it

int main(void) {
    CHECK(dlsym(NULL, "puts") == puts);
    roctxMarkA(gnu_get_libc_version());
}
