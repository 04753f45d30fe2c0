// A program that uses what differs between C libraries: dlsym and fork. Built with musl or with glibc, it
// marks "parent" and "child".
#include "program.h"

#include <dlfcn.h>

int main(void) {
    CHECK(dlsym(RTLD_DEFAULT, "puts") == puts);
    CHECK(!dlsym(RTLD_DEFAULT, "no_such_function") && dlerror());
    CHECK(!dlsym(dlopen(NULL, RTLD_LAZY), "roctxNoSuchFunction"));
    // The next after the program is the library. The next after the library would be nothing.
    CHECK(dlsym(RTLD_NEXT, "roctxMarkA") == roctxMarkA);
    roctxMarkA("parent");
    pid_t child = fork();
    if (!child) roctxMarkA("child"), _exit(0);
    OK(wait_for(child));
}
