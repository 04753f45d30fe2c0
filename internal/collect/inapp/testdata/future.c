// A runtime with an API table of a later version, which a tool must leave alone.
#include "program.h"

WEAK _Bool OnLoad(void *, uint64_t, uint64_t, void *);
WEAK void OnUnload(void);

int main(void) {
    static uint32_t core[512] = {3, sizeof core}, amd[512] = {2, sizeof amd}, before[512];
    struct { uint32_t version[4], *core, *amd; } tables = {{3, sizeof tables}, core, amd};
    memcpy(before, core, sizeof core);
    OnLoad(&tables, 3, 0, NULL);
    OK(memcmp(before, core, sizeof core));
    roctxMarkA("still heard");
    OnUnload();
}
