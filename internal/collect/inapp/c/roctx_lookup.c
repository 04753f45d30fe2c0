// Finding AMD's ROCTx functions. Ours take their place, and pass each call on for other tools to see.
#include "channel.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#pragma weak dladdr

static const char *const names[ROCTX_FUNCTIONS] = {
    [ROCTX_MARK] = "roctxMarkA",
    [ROCTX_PUSH] = "roctxRangePushA",
    [ROCTX_POP] = "roctxRangePop",
    [ROCTX_START] = "roctxRangeStartA",
    [ROCTX_STOP] = "roctxRangeStop",
    [ROCTX_PAUSE] = "roctxProfilerPause",
    [ROCTX_RESUME] = "roctxProfilerResume",
};

static void *originals[ROCTX_FUNCTIONS];
static bool searched[ROCTX_FUNCTIONS];

// The first library that is found keeps a function, so that a push and its pop go to the same one.
static void adopt(enum roctx_function function, const char *library) {
    void *none = NULL;
    void *original = library_function(library, names[function]);
    if (original && original != roctx_ours[function]) CAS(&originals[function], &none, original);
}

static int find_library(struct dl_phdr_info *library, size_t size, void *path) {
    (void)size;
    const char *slash = strrchr(library->dlpi_name, '/');
    if (!slash || !strstr(slash, "roctx")) return 0;
    snprintf(path, PATH_MAX, "%s", library->dlpi_name);
    return 1;
}

// RTLD_NEXT would miss a library that a Python module has brought in.
static __attribute__((noinline)) void search(enum roctx_function function) {
    char path[PATH_MAX];
    if (dl_iterate_phdr(find_library, path)) adopt(function, path);
    STORE(&searched[function], true);
}

void *roctx_original(enum roctx_function function) {
    if (!LOAD(&searched[function])) search(function);
    return LOAD(&originals[function]);
}

// A name that the library lacks is still not found. The handle of the whole program leads here already.
void *roctx_lookup(void *handle, const char *name) {
    void *found = real_dlsym(handle, name);
    Dl_info place;
    for (enum roctx_function f = 0; found && f < ROCTX_FUNCTIONS; f++) {
        if (strcmp(name, names[f])) continue;
        if (found == real_dlsym(RTLD_DEFAULT, name)) break;
        if (dladdr && dladdr(found, &place)) adopt(f, place.dli_fname);
        return roctx_ours[f];
    }
    return found;
}
