// Kernel names, by the address that a dispatch packet holds. Lookups take no lock: entries are
// only ever added, and an address that a later code object reuses is pointed at its new name.
#include "runtime.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { SYMBOL_TYPE = 0, TYPE_KERNEL = 1, SYMBOL_NAME_LENGTH = 1, SYMBOL_NAME = 2, SYMBOL_KERNEL_OBJECT = 22 };
enum { BUCKET_BITS = 14 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct symbol *by_name[1 << BUCKET_BITS];
static struct object {
    struct object *next;
    u64 address;
    struct symbol *symbol;
} *by_address[1 << BUCKET_BITS];

static size_t bucket(u64 key) { return key * 0x9E3779B97F4A7C15ull >> (64 - BUCKET_BITS); }

static struct object *object_at(u64 address) {
    struct object *o = LOAD(&by_address[bucket(address)]);
    while (o && o->address != address) o = o->next;
    return o;
}

struct symbol *symbol_find(u64 kernel_object) {
    struct object *o = object_at(kernel_object);
    return o ? LOAD(&o->symbol) : NULL;
}

// Keeping each name once bounds the memory of a program that loads the same code again and again.
static struct symbol *intern(struct symbol *fresh) {
    static u32 ids;
    u64 hash = 0;
    for (const char *c = fresh->name; *c; c++) hash = hash * 31 + *c;
    struct symbol **list = &by_name[bucket(hash)];
    for (struct symbol *s = *list; s; s = s->next)
        if (!strcmp(s->name, fresh->name)) return free(fresh), s;
    fresh->id = ++ids, fresh->next = *list;
    return *list = fresh;
}

static void bind_name(u64 address, struct symbol *fresh) {
    pthread_mutex_lock(&lock);
    struct symbol *symbol = intern(fresh);
    struct object *o = object_at(address), **list = &by_address[bucket(address)];
    if (o) {
        STORE(&o->symbol, symbol);
    } else if ((o = malloc(sizeof *o))) {
        *o = (struct object){*list, address, symbol};
        STORE(list, o);
    }
    pthread_mutex_unlock(&lock);
}

static u32 add_symbol(u64 executable, u64 handle, void *unused) {
    (void)executable, (void)unused;
    u32 (*get)(u64, u32, void *) = core[hsa_executable_symbol_get_info];
    u32 type = 0, length;
    u64 address;
    if (get(handle, SYMBOL_TYPE, &type) || type != TYPE_KERNEL || get(handle, SYMBOL_NAME_LENGTH, &length) ||
        get(handle, SYMBOL_KERNEL_OBJECT, &address))
        return 0;
    struct symbol *symbol = calloc(1, sizeof *symbol + length + 1);
    if (!symbol || get(handle, SYMBOL_NAME, symbol->name)) return free(symbol), 0;
    length = strlen(symbol->name);
    if (length > 3 && !strcmp(symbol->name + length - 3, ".kd")) symbol->name[length - 3] = 0;
    bind_name(address, symbol);
    return 0;
}

void symbols_add(u64 executable) {
    CALL(core, hsa_executable_iterate_symbols, u64, void *, void *)(executable, add_symbol, NULL);
}
