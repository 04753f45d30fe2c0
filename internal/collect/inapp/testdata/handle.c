// Finds ROCTx by a library's handle, and is also a tool that listens to that library: handle LIBRARY.
#include "program.h"

#include <dlfcn.h>

// The callback of AMD's libroctx64.
static int heard(uint32_t domain, uint32_t operation, const void *data) {
    const struct { const char *name; uint64_t id; } *call = data;
    (void)domain;
    const char *name = operation == 2 || operation == 4 ? "-" : call->name;
    printf("%u %s %lu\n", operation, name, operation == 4 ? call->id : 0);
    return 0;
}

#define FOUND(library, function) ((__typeof__(function) *)dlsym(library, #function))

int main(int argc, char **argv) {
    void *library = dlopen(argv[argc - 1], RTLD_NOW);
    CHECK(library);
    ((void (*)(void *))dlsym(library, "roctxRegisterTracerCallback"))(heard);
    roctxMarkA("linked");
    FOUND(library, roctxRangePushA)("pushed");
    FOUND(library, roctxRangePop)();
    FOUND(library, roctxRangeStop)(FOUND(library, roctxRangeStartA)("started"));
    CHECK(!FOUND(library, roctxProfilerPause) && dlerror());
    CHECK(FOUND(RTLD_NEXT, roctxMarkA) == roctxMarkA); // which depends on who asks
    OK(dlclose(library));
    FOUND(dlopen(NULL, RTLD_NOW), roctxMarkA)("after closing");
}
