// Kernels' names and registers, by the address that a dispatch packet holds. Lookups take no lock:
// entries are only ever added, and a newer one for an address hides the older.
#include "runtime.h"

#include <stdlib.h>
#include <string.h>

enum { SYMBOL_TYPE = 0, TYPE_KERNEL = 1, SYMBOL_NAME_LENGTH = 1, SYMBOL_NAME = 2, SYMBOL_KERNEL_OBJECT = 22 };
enum { EXTENSION_LOADER = 0x201, BUCKET_BITS = 14 };

// The kernel descriptor of LLVM's AMDGPU back end, at which a kernel object points.
struct descriptor {
    u32 unused[11], rsrc3, rsrc1;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct symbol *by_name[1 << BUCKET_BITS];
static struct object {
    struct object *next;
    u64 address;
    struct kernel kernel;
} *by_address[1 << BUCKET_BITS];

static size_t bucket(u64 key) { return key * 0x9E3779B97F4A7C15ull >> (64 - BUCKET_BITS); }

struct kernel kernel_find(u64 kernel_object) {
    static union {
        struct symbol symbol;
        char room[sizeof(struct symbol) + 1];
    } nameless;
    struct object *o = LOAD(&by_address[bucket(kernel_object)]);
    while (o && o->address != kernel_object) o = o->next;
    return o ? o->kernel : (struct kernel){.symbol = &nameless.symbol};
}

// Keeping each name once bounds the memory of a program that loads the same code again and again.
static struct symbol *intern(struct symbol *fresh) {
    static u32 ids;
    u64 hash = 0;
    for (const char *c = fresh->name; *c; c++) hash = hash * 31 + *c;
    struct symbol **list = &by_name[bucket(hash)];
    for (struct symbol *s = *list; s; s = s->next) {
        if (strcmp(s->name, fresh->name)) continue;
        free(fresh);
        return s;
    }
    fresh->id = ++ids;
    fresh->next = *list;
    *list = fresh;
    return fresh;
}

static void bind_kernel(u64 address, struct symbol *fresh, struct resources registers) {
    pthread_mutex_lock(&lock);
    struct kernel kernel = {intern(fresh), registers}, known = kernel_find(address);
    bool same = known.symbol == kernel.symbol && !memcmp(&known.resources, &registers, sizeof registers);
    struct object *o = same ? NULL : malloc(sizeof *o), **list = &by_address[bucket(address)];
    if (o) {
        *o = (struct object){*list, address, kernel};
        STORE(list, o);
    }
    pthread_mutex_unlock(&lock);
}

typedef u32 query_host_address(u64 device_address, const struct descriptor **host_address);

// The counts are those that gfx90a and later allot, in the steps in which rocprofv3 gives them.
static struct resources registers_of(u64 address, query_host_address *query) {
    const struct descriptor *d = NULL;
    if (!query || query(address, &d) || !d) return (struct resources){0};
    u32 all = 8 * (1 + (d->rsrc1 & 0x3F));
    u32 vgprs = 4 * (1 + (d->rsrc3 & 0x3F));
    return (struct resources){
        .vgprs = vgprs,
        .agprs = all > vgprs ? all - vgprs : 0,
        .sgprs = 16 * (1 + (d->rsrc1 >> 6 & 0xF) / 2),
    };
}

static u32 add_symbol(u64 executable, u64 handle, void *query) {
    (void)executable;
    u32 (*get)(u64, u32, void *) = core[hsa_executable_symbol_get_info];
    u32 type = 0, length;
    u64 address;
    if (get(handle, SYMBOL_TYPE, &type) || type != TYPE_KERNEL) return 0;
    if (get(handle, SYMBOL_NAME_LENGTH, &length) || get(handle, SYMBOL_KERNEL_OBJECT, &address)) return 0;
    struct symbol *symbol = calloc(1, sizeof *symbol + length + 1);
    if (!symbol || get(handle, SYMBOL_NAME, symbol->name)) {
        free(symbol);
        return 0;
    }
    length = strlen(symbol->name);
    if (length > 3 && !strcmp(symbol->name + length - 3, ".kd")) symbol->name[length - 3] = 0;
    bind_kernel(address, symbol, registers_of(address, query));
    return 0;
}

static u32 freeze(u64 executable, const char *options) {
    u32 status = CALL(core, hsa_executable_freeze, u64, const char *)(executable, options);
    if (status) return status;
    void *loader[3] = {0}; // hsa_ven_amd_loader_1_00_pfn_t
    u32 (*get_table)(u16, u16, size_t, void *) = core[hsa_system_get_major_extension_table];
    get_table(EXTENSION_LOADER, 1, sizeof loader, loader);
    CALL(core, hsa_executable_iterate_symbols, u64, void *, void *)(executable, add_symbol, loader[0]);
    return 0;
}

void symbols_hook(void **table) { table[hsa_executable_freeze] = freeze; }
