/* A CUDA program that needs only cc and the driver. For SECONDS it has every thread of the first
 * GPU iterate a generator, and then checks one of the results.
 *
 * Usage: cuda SECONDS. Prints the number of GPUs in sight, and the UUID of the first. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BLOCKS = 4096, THREADS = 256, STEPS = 100000, CHECKED = 12345 };

static const char ptx[] = ".version 6.0\n"
                          ".target sm_50\n"
                          ".address_size 64\n"
                          ".visible .entry spin(.param .u64 results, .param .u32 steps)\n"
                          "{\n"
                          "    .reg .pred more;\n"
                          "    .reg .u32 block, width, thread, index, left, value;\n"
                          "    .reg .u64 at;\n"
                          "    mov.u32 block, %ctaid.x;\n"
                          "    mov.u32 width, %ntid.x;\n"
                          "    mov.u32 thread, %tid.x;\n"
                          "    mad.lo.u32 index, block, width, thread;\n"
                          "    mov.u32 value, index;\n"
                          "    ld.param.u32 left, [steps];\n"
                          "again:\n"
                          "    mad.lo.u32 value, value, 1664525, left;\n"
                          "    sub.u32 left, left, 1;\n"
                          "    setp.ne.u32 more, left, 0;\n"
                          "    @more bra again;\n"
                          "    ld.param.u64 at, [results];\n"
                          "    cvta.to.global.u64 at, at;\n"
                          "    mad.wide.u32 at, index, 4, at;\n"
                          "    st.global.u32 [at], value;\n"
                          "    ret;\n"
                          "}\n";

static void *driver;

static void *find(const char *name)
{
    void *function = driver ? dlsym(driver, name) : NULL;
    if (!function) {
        fprintf(stderr, "libcuda.so.1 or its %s is missing\n", name);
        exit(2);
    }
    return function;
}

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define CALL(name, types, ...)                                \
    do {                                                      \
        int result = ((int(*) types)find(name))(__VA_ARGS__); \
        if (result) {                                         \
            fprintf(stderr, "%s: error %d\n", name, result);  \
            exit(1);                                          \
        }                                                     \
    } while (0)

int main(int argc, char **argv)
{
    int count = 0;
    int device = 0;
    uint8_t uuid[16];
    void *context = NULL;
    void *module = NULL;
    void *spin = NULL;
    uint64_t results = 0;
    uint32_t steps = STEPS;
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    CALL("cuInit", (unsigned), 0);
    CALL("cuDeviceGetCount", (int *), &count);
    CALL("cuDeviceGet", (int *, int), &device, 0);
    CALL("cuDeviceGetUuid", (void *, int), uuid, device);
    CALL("cuDevicePrimaryCtxRetain", (void **, int), &context, device);
    CALL("cuCtxSetCurrent", (void *), context);
    CALL("cuModuleLoadData", (void **, const void *), &module, ptx);
    CALL("cuModuleGetFunction", (void **, void *, const char *), &spin, module, "spin");
    CALL("cuMemAlloc_v2", (uint64_t *, size_t), &results, sizeof steps * BLOCKS * THREADS);
    void *arguments[] = { &results, &steps };
    long end_ms = now_ms() + (argc > 1 ? strtol(argv[1], NULL, 10) * 1000 : 0);
    do {
        CALL("cuLaunchKernel",
             (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
              void **, void **),
             spin, BLOCKS, 1, 1, THREADS, 1, 1, 0, NULL, arguments, NULL);
        CALL("cuStreamSynchronize", (void *), NULL);
    } while (now_ms() < end_ms);
    uint32_t got = 0;
    uint32_t want = CHECKED;
    CALL("cuMemcpyDtoH_v2", (void *, uint64_t, size_t), &got, results + sizeof got * CHECKED,
         sizeof got);
    for (uint32_t left = STEPS; left; left--)
        want = want * 1664525 + left;
    printf("%d GPU", count);
    for (int i = 0; i < 16; i++)
        printf("%s%02x", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", uuid[i]);
    printf("\n");
    return got == want ? 0 : 3;
}
