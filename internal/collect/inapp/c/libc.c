// What differs between C libraries. The library is built on one glibc and runs on any, a container's
// for one, so it names no symbol version, and needs nothing outside libc.so.6. Before glibc 2.34, the
// threads and the dynamic loader's calls were in libraries that a program may lack.
//
// A descendant of the application may also be linked with musl, whose loader ends the program if a
// preloaded library needs a symbol that it lacks. Whatever only glibc has is therefore weak.
#include "channel.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>

#pragma weak dlopen
#pragma weak dlvsym

// Only a glibc before 2.34 has these.
__attribute__((weak)) void *__libc_dlopen_mode(const char *library, int mode);
__attribute__((weak)) void *__libc_dlsym(void *handle, const char *name);

// In glibc, pthread_atfork is in no shared library, and calls __register_atfork. musl has only the former.
__attribute__((weak)) int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void), void *);
__attribute__((weak)) int pthread_atfork(void (*before)(void), void (*parent)(void), void (*child)(void));

#if defined(__aarch64__)
// The compiler's helpers for atomic operations call this by glibc's private name.
unsigned long __getauxval(unsigned long type) { return getauxval(type); }
#endif

#if defined(__x86_64__)
#define FIRST_VERSION "GLIBC_2.2.5"
#else
#define FIRST_VERSION "GLIBC_2.17"
#endif

// Sanitizers call dlsym before they can check anything.
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void *lookup(void *handle, const char *name);

static void *find_nothing(void *handle, const char *name) {
    (void)handle, (void)name;
    return NULL;
}

// Looks for dlsym in one loaded object, through its GNU hash table. musl leaves the addresses in the
// dynamic section relative to the object's base.
static int search_object(struct dl_phdr_info *object, size_t size, void *found) {
    (void)size;
    const ElfW(Dyn) *entry = NULL;
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    if (entry == _DYNAMIC) return 0; // That is this library.
    const u32 *table = NULL;
    const ElfW(Sym) *symbols = NULL;
    const char *names = NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        const void *address = (void *)(object->dlpi_addr + entry->d_un.d_ptr);
        if (entry->d_tag == DT_GNU_HASH) table = address;
        if (entry->d_tag == DT_SYMTAB) symbols = address;
        if (entry->d_tag == DT_STRTAB) names = address;
    }
    if (!table || !symbols || !names || !table[0]) return 0;
    u32 hash = 5381;
    for (const char *c = "dlsym"; *c; c++) hash = hash * 33 + *c;
    const u32 *buckets = table + 4 + table[2] * sizeof(ElfW(Addr)) / 4, *chain = buckets + table[0];
    for (u32 i = buckets[hash % table[0]]; i; i = chain[i - table[1]] & 1 ? 0 : i + 1)
        if (symbols[i].st_shndx != SHN_UNDEF && !strcmp(names + symbols[i].st_name, "dlsym"))
            *(lookup **)found = (lookup *)(object->dlpi_addr + symbols[i].st_value);
    return 0;
}

// musl offers no call that leads past our own dlsym. Its own is the last among the loaded objects.
static lookup *search_for_dlsym(void) {
    lookup *found = find_nothing;
    dl_iterate_phdr(search_object, &found);
    return found;
}

static lookup *load_dlsym(void) {
    if (!__libc_dlopen_mode) return search_for_dlsym();
    void *libdl = __libc_dlopen_mode("libdl.so.2", RTLD_LAZY);
    return libdl ? (lookup *)__libc_dlsym(libdl, "dlsym") : find_nothing;
}

EARLY static lookup *find_dlsym(void) {
    static lookup *found;
    lookup *next = LOAD(&found);
    if (next) return next;
    next = dlvsym ? (lookup *)dlvsym(RTLD_NEXT, "dlsym", FIRST_VERSION) : NULL;
    if (!next) next = load_dlsym(); // After dlopen, only libc follows us, and before glibc 2.34 that has no dlsym.
    STORE(&found, next);
    return next;
}

void *real_dlsym(void *handle, const char *name) { return find_dlsym()(handle, name); }

// The handle is never closed, so the function stays valid.
void *library_function(const char *library, const char *name) {
    void *handle = dlopen ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return handle ? real_dlsym(handle, name) : NULL;
}

// A lookup in a library's handle, as Python's ctypes makes, would go past our ROCTx functions.
EARLY __attribute__((used)) static lookup *choose_dlsym(void *handle, const char *name) {
    bool is_roctx = name[0] == 'r' && name[1] == 'o' && name[2] == 'c' && name[3] == 't' && name[4] == 'x';
    return is_roctx && handle != RTLD_DEFAULT && handle != RTLD_NEXT ? roctx_lookup : find_dlsym();
}

// What dlsym finds depends on its return address, so ours must jump to it, which C cannot promise.
#if defined(__x86_64__)
__asm__(".pushsection .text\n .globl dlsym\n .type dlsym, @function\n"
        "dlsym: .cfi_startproc\n endbr64\n"
        " sub $24, %rsp\n .cfi_adjust_cfa_offset 24\n mov %rdi, (%rsp)\n mov %rsi, 8(%rsp)\n"
        " call choose_dlsym\n"
        " mov (%rsp), %rdi\n mov 8(%rsp), %rsi\n add $24, %rsp\n .cfi_adjust_cfa_offset -24\n"
        " jmp *%rax\n"
        " .cfi_endproc\n .size dlsym, . - dlsym\n .popsection");
#elif defined(__aarch64__)
__asm__(".pushsection .text\n .globl dlsym\n .type dlsym, %function\n .balign 4\n"
        "dlsym: hint 34\n" // BTI C
        " stp x29, x30, [sp, -32]!\n stp x0, x1, [sp, 16]\n"
        " bl choose_dlsym\n mov x16, x0\n"
        " ldp x0, x1, [sp, 16]\n ldp x29, x30, [sp], 32\n"
        " br x16\n"
        " .size dlsym, . - dlsym\n .popsection");
#endif

void in_forked_child(void (*handler)(void)) {
    if (__register_atfork) __register_atfork(NULL, NULL, handler, NULL);
    else if (pthread_atfork) pthread_atfork(NULL, NULL, handler);
}

void sleep_ns(long ns) { nanosleep(&(struct timespec){0, ns}, NULL); }
