// A HIP program: hip MODE CODE-OBJECT. HIP's headers are a package of their own, so the few
// functions are declared here.
#include "program.h"

int hiprtcCreateProgram(void **, const char *, const char *, int, const char **, const char **);
int hiprtcCompileProgram(void *, int, const char **);
int hiprtcGetCodeSize(void *, size_t *);
int hiprtcGetCode(void *, char *);
int hipSetDevice(int);
int hipGetDeviceCount(int *);
int hipModuleLoadData(void **, const void *);
int hipModuleGetFunction(void **, void *, const char *);
int hipStreamCreate(void **);
int hipStreamSynchronize(void *);
int hipEventCreate(void **);
int hipEventElapsedTime(float *, void *, void *);
int hipModuleLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);
int hipExtModuleLaunchKernel(void *, int, int, int, int, int, int, size_t, void *, void **, void **, void *, void *, int);

enum { THREADS = 6, LAUNCHES = 20, LONG_NAME = 5000 };

static const char *path;
static char long_name[LONG_NAME + 1];
static void *step, *wordy;

static void compile(void) {
    static char source[LONG_NAME + 200], code[1 << 20];
    snprintf(source, sizeof source, "__global__ void step() {}\nextern \"C\" __global__ void %s() {}\n", long_name);
    void *program;
    size_t size;
    OK(hiprtcCreateProgram(&program, source, "kernels.hip", 0, NULL, NULL));
    OK(hiprtcCompileProgram(program, 1, (const char *[]){"--offload-arch=gfx942"}));
    CHECK(!hiprtcGetCodeSize(program, &size) && size < sizeof code && !hiprtcGetCode(program, code));
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(code, 1, size, file) == size && !fclose(file));
}

static void load(void) {
    void *module;
    size_t size;
    OK(hipModuleLoadData(&module, read_file(path, &size)));
    OK(hipModuleGetFunction(&step, module, "_Z4stepv") || hipModuleGetFunction(&wordy, module, long_name));
}

// Thread n launches n + 1 blocks, inside the range "thread n". HIP has 4 queues, so some share one.
static void *launch(void *n) {
    void *stream;
    char name[32];
    snprintf(name, sizeof name, "thread %ld", (long)n);
    OK(hipStreamCreate(&stream));
    if (roctxRangePushA) roctxRangePushA(name);
    for (int i = 0; i < LAUNCHES; i++) OK(hipModuleLaunchKernel(step, (long)n + 1, 2, 3, 64, 4, 1, 0, stream, NULL, NULL));
    if (roctxRangePop) roctxRangePop();
    OK(hipStreamSynchronize(stream));
    return NULL;
}

static void threads(void) {
    load();
    on_threads(THREADS, launch);
}

// Prints the time in ns that HIP's own events give a kernel, on each GPU.
static void events(void) {
    int count;
    OK(hipGetDeviceCount(&count));
    for (int device = 0; device < count; device++) {
        void *start, *stop;
        float ms;
        OK(hipSetDevice(device));
        load();
        OK(hipEventCreate(&start) || hipEventCreate(&stop));
        OK(hipExtModuleLaunchKernel(wordy, 64, 1, 1, 64, 1, 1, 0, NULL, NULL, NULL, start, stop, 0));
        OK(hipStreamSynchronize(NULL) || hipEventElapsedTime(&ms, start, stop));
        printf("%.0f\n", ms * 1e6);
    }
}

// Two workers that leave through _exit, as Python's do, and a third that is killed.
static void workers(void) {
    pid_t children[2];
    roctxRangePushA("parent");
    for (long i = 0; i < 2; i++)
        if (!(children[i] = fork())) load(), launch((void *)i), _exit(0);
    kill_a_writer();
    OK(wait_for(children[0]) || wait_for(children[1]));
    roctxRangePop();
}

// Goes on working, with more markers than the buffer holds, after the test has had its turn.
static void outlive(void) {
    load();
    launch(NULL);
    meet_test();
    for (int i = 0; i < 300000; i++) roctxMarkA("unheard");
    launch(NULL);
    puts("survived");
}

int main(int argc, char **argv) {
    static const struct { const char *name; void (*run)(void); } modes[] = {
        {"compile", compile}, {"threads", threads}, {"events", events}, {"workers", workers}, {"outlive", outlive},
    };
    CHECK(argc == 3);
    path = argv[2];
    memset(long_name, 'k', LONG_NAME);
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (!strcmp(argv[1], modes[i].name)) return modes[i].run(), 0;
    return 2;
}
