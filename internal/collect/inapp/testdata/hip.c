// A HIP program: hip MODE CODE-OBJECT. HIP's headers are a package of their own, so the few
// functions are declared here.
#include "program.h"

int hipSetDevice(int);
int hipGetDeviceCount(int *);
int hipModuleLoadData(void **, const void *);
int hipModuleGetFunction(void **, void *, const char *);
int hipStreamCreate(void **);
int hipStreamSynchronize(void *);
int hipStreamBeginCapture(void *, int);
int hipStreamEndCapture(void *, void **);
int hipGraphInstantiate(void **, void *, void *, char *, size_t);
int hipGraphLaunch(void *, void *);
int hipFuncGetAttribute(int *, int, void *);
int hipModuleLaunchCooperativeKernel(void *, int, int, int, int, int, int, int, void *, void **);
int hipEventCreate(void **);
int hipEventElapsedTime(float *, void *, void *);
int hipModuleLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);
int hipExtModuleLaunchKernel(void *, int, int, int, int, int, int, size_t, void *, void **, void **, void *,
                             void *, int);

enum { THREADS = 6, LAUNCHES = 20 };

static const char *path;
static void *step, *wordy, *heavy, *gemm, *copy;

static void load(void) {
    void *module;
    size_t size;
    OK(hipModuleLoadData(&module, read_file(path, &size)));
    OK(hipModuleGetFunction(&step, module, "_Z4stepv") || hipModuleGetFunction(&wordy, module, long_name()));
    OK(hipModuleGetFunction(&heavy, module, "heavy"));
    OK(hipModuleGetFunction(&gemm, module, "_Z9gemm_tilev") || hipModuleGetFunction(&copy, module, "_Z9copy_rowsv"));
}

// Thread n launches n + 1 blocks, inside the range "thread n". HIP has 4 queues, so some share one.
static void *launch(void *n) {
    void *stream;
    char name[32];
    snprintf(name, sizeof name, "thread %ld", (long)n);
    OK(hipStreamCreate(&stream));
    if (roctxRangePushA) roctxRangePushA(name);
    for (int i = 0; i < LAUNCHES; i++)
        OK(hipModuleLaunchKernel(step, (long)n + 1, 2, 3, 64, 4, 1, 0, stream, NULL, NULL));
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

// The mock driver checks the order of kernels with such a grid.
static void launch_sequence(void *stream, long number) {
    for (int i = 1; i <= 1000; i++) OK(hipModuleLaunchKernel(step, i, number, 77, 1, 1, 1, 0, stream, NULL, NULL));
}

static void *capture_sequence(void *stream, long number) {
    enum { THREAD_LOCAL_CAPTURE = 1 };
    void *graph, *executable;
    OK(hipStreamBeginCapture(stream, THREAD_LOCAL_CAPTURE));
    launch_sequence(stream, number);
    OK(hipStreamEndCapture(stream, &graph) || hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
    return executable;
}

static void *replay_and_wait(void *n) {
    static pthread_mutex_t capturing = PTHREAD_MUTEX_INITIALIZER;
    void *stream;
    pthread_mutex_lock(&capturing);
    OK(hipStreamCreate(&stream));
    void *graph = capture_sequence(stream, (long)n + 2);
    pthread_mutex_unlock(&capturing);
    for (int i = 0; i < 10; i++) OK(hipGraphLaunch(graph, stream) || hipStreamSynchronize(stream));
    return NULL;
}

// 50 sequences as a graph and 50 as launches, without waiting; then 10 on each of 8 threads.
static void graphs(void) {
    void *stream;
    load();
    OK(hipStreamCreate(&stream));
    void *graph = capture_sequence(stream, 1);
    for (int i = 0; i < 50; i++) OK(hipGraphLaunch(graph, stream));
    for (int i = 0; i < 50; i++) launch_sequence(stream, 1);
    OK(hipStreamSynchronize(stream));
    on_threads(8, replay_and_wait);
}

static void launch_some(int count) {
    while (count--) OK(hipModuleLaunchKernel(step, 1, 1, 1, 64, 1, 1, 0, NULL, NULL, NULL));
}

// Prints the scratch bytes that HIP gives the kernel, which is launched with two sizes of dynamic LDS.
static void resources(void) {
    enum { LOCAL_SIZE_BYTES = 3 };
    int scratch;
    load();
    for (int lds = 0; lds <= 512; lds += 512)
        OK(hipModuleLaunchKernel(heavy, 1, 1, 1, 64, 1, 1, lds, NULL, NULL, NULL));
    OK(hipStreamSynchronize(NULL) || hipFuncGetAttribute(&scratch, LOCAL_SIZE_BYTES, heavy));
    printf("%d\n", scratch);
}

static void cooperative(void) {
    load();
    for (int i = 0; i < 3; i++) OK(hipModuleLaunchCooperativeKernel(step, 5, 1, 1, 64, 1, 1, 0, NULL, NULL));
    OK(hipStreamSynchronize(NULL));
}

// Workers that run 10 kernels, wait for them, and at once end in a way that runs no exit handler.
static void sudden_ends(void) {
    for (int way = 0; way < 4; way++) {
        pid_t child = fork();
        if (child) {
            wait_for(child);
            continue;
        }
        load();
        launch_some(10);
        OK(hipStreamSynchronize(NULL));
        if (way < 2) raise(way ? SIGKILL : SIGTERM);
        if (way == 2) execl("/bin/true", "true", NULL);
        _exit(0);
    }
}

// Is in a range, with one kernel finished and three that never will, when the test has its turn.
static void stuck(void) {
    load();
    roctxRangePushA("stuck_step");
    launch_some(1);
    OK(hipStreamSynchronize(NULL) || hipModuleLaunchKernel(heavy, 1, 1, 99, 1, 1, 1, 0, NULL, NULL, NULL));
    launch_some(2);
    meet_test();
    raise(SIGKILL);
}

// Two workers each sample 20 kernels, and pause without waiting for them. The first has paused, and its
// kernels have finished, before the second launches any. What is launched afterwards is not wanted.
static void regions(void) {
    int second_resumed[2], first_done[2];
    char byte;
    OK(pipe(second_resumed) || pipe(first_done));
    pid_t second = fork();
    load();
    OK(roctxProfilerResume(0));
    CHECK(second ? read(second_resumed[0], &byte, 1) == 1 : write(second_resumed[1], "", 1) == 1);
    if (!second) CHECK(read(first_done[0], &byte, 1) == 1 && !usleep(100000));
    launch_some(LAUNCHES);
    OK(roctxProfilerPause(0) || hipStreamSynchronize(NULL));
    if (!second) exit(0);
    CHECK(write(first_done[1], "", 1) == 1);
    OK(wait_for(second));
    meet_test();
    launch_some(LAUNCHES);
    OK(hipStreamSynchronize(NULL));
}

// Replays a graph of two kernels, of the mock driver's kinds 1 and 2. The first runs twice as often.
static void two_kinds(void) {
    enum { THREAD_LOCAL_CAPTURE = 1, KIND_Z = 100 };
    void *stream, *graph, *executable;
    load();
    OK(hipStreamCreate(&stream) || hipStreamBeginCapture(stream, THREAD_LOCAL_CAPTURE));
    for (int i = 0; i < 12; i++) {
        int kind = i % 3 == 2 ? 2 : 1;
        OK(hipModuleLaunchKernel(kind == 1 ? gemm : copy, 64, 1, KIND_Z + kind, 256, 1, 1, 0, stream, NULL, NULL));
    }
    OK(hipStreamEndCapture(stream, &graph) || hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
    for (int i = 0; i < 20; i++) OK(hipGraphLaunch(executable, stream));
    OK(hipStreamSynchronize(stream));
}

// Runs kernels, and lasts long enough for a recorder on a busy machine to look at it.
static void linger(void) {
    load();
    launch(NULL);
    OK(usleep(700000));
}

// Has a forked worker, as PyTorch's data loader does, which inherits the driver and does not use it.
static void loader(void) {
    load();
    launch(NULL);
    pid_t child = fork();
    if (!child) _exit(usleep(300000));
    OK(wait_for(child));
}

// Samples 20 kernels inside a range, and pauses without waiting for them.
static void region(void) {
    load();
    OK(roctxProfilerResume(0));
    roctxRangePushA("region");
    launch_some(LAUNCHES);
    roctxRangePop();
    OK(roctxProfilerPause(0) || hipStreamSynchronize(NULL));
    meet_test();
}

int main(int argc, char **argv) {
    static const struct { const char *name; void (*run)(void); } modes[] = {
        {"threads", threads}, {"events", events}, {"workers", workers}, {"outlive", outlive},
        {"graphs", graphs}, {"resources", resources}, {"cooperative", cooperative},
        {"sudden-ends", sudden_ends}, {"stuck", stuck}, {"regions", regions}, {"region", region},
        {"two-kinds", two_kinds}, {"linger", linger}, {"loader", loader},
    };
    CHECK(argc == 3);
    path = argv[2];
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (!strcmp(argv[1], modes[i].name)) return modes[i].run(), 0;
    return 2;
}
