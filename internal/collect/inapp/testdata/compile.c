// Compiles the tests' kernels with hiprtc: compile CODE-OBJECT.
#include "program.h"

int hiprtcCreateProgram(void **, const char *, const char *, int, const char **, const char **);
int hiprtcCompileProgram(void *, int, const char **);
int hiprtcGetCodeSize(void *, size_t *);
int hiprtcGetCode(void *, char *);

static const char format[] =
    "__global__ void step() {}\n"
    "__global__ void gemm_tile() {}\n"
    "__global__ void copy_rows() {}\n"
    "extern \"C\" __global__ void %s() {}\n"
    "extern \"C\" __global__ void heavy() {\n"
    "    volatile __shared__ int shared[1024];\n"
    "    volatile int own[100];\n"
    "    shared[threadIdx.x] = own[threadIdx.x];\n"
    "    asm volatile(\"\" ::: \"v100\", \"a40\", \"s70\");\n"
    "}\n";

int main(int argc, char **argv) {
    static char source[LONG_NAME + sizeof format], code[1 << 20];
    CHECK(argc == 2);
    snprintf(source, sizeof source, format, long_name());
    void *program;
    size_t size;
    OK(hiprtcCreateProgram(&program, source, "kernels.hip", 0, NULL, NULL));
    OK(hiprtcCompileProgram(program, 1, (const char *[]){"--offload-arch=gfx942"}));
    CHECK(!hiprtcGetCodeSize(program, &size) && size < sizeof code && !hiprtcGetCode(program, code));
    FILE *file = fopen(argv[1], "wb");
    CHECK(file && fwrite(code, 1, size, file) == size && !fclose(file));
}
