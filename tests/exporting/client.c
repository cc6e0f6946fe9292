/* Uses four libraries at once, rightly and wrongly. test_linking.py exports them: `sum` adds its
 * input to a total that starts at {10, 20}, `thirds` divides by 3, and `digits` and `twin` are one
 * model. */
#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "digits.h"
#include "sum.h"
#include "thirds.h"
#include "twin.h"

#define CHECK(holds) \
    if (!(holds)) fprintf(stderr, "line %d: %s\n", __LINE__, #holds), exit(1)

enum { RUNS = 200 };
static const int32_t step[] = {1, 2};
static uint8_t pixels[digits_INPUT_0_BYTES], scores[digits_OUTPUT_0_BYTES];
static const void *const steps[] = {step}, *const pictures[] = {pixels};

static int32_t add(sum_context *context) {
    int32_t total[2];
    CHECK(sum_run(context, steps, (void *[]){total}) == sum_OK);
    return total[0];
}

static void classify(twin_context *context) {
    uint8_t own[sizeof scores];
    CHECK(twin_run(context, pictures, (void *[]){own}) == twin_OK);
    CHECK(memcmp(own, scores, sizeof own) == 0);
}

static void *work(void *shared) {
    twin_context *own;
    CHECK(twin_create(2, &own) == twin_OK);
    for (int k = 0; k < RUNS; k++) add(shared), classify(own);
    twin_free(own);
    return NULL;
}

static void check_mistakes(sum_context *context) {
    int32_t total[2];
    sum_context *made = context;
    CHECK(sum_create(1, NULL) == sum_ERROR_NULL_POINTER);
    CHECK(sum_create(0, &made) == sum_ERROR_BAD_THREADS && !made);
    CHECK(sum_create(257, &made) == sum_ERROR_BAD_THREADS);
    CHECK(sum_run(NULL, steps, (void *[]){total}) == sum_ERROR_NULL_POINTER);
    CHECK(sum_run(context, NULL, (void *[]){total}) == sum_ERROR_NULL_POINTER);
    CHECK(sum_run(context, steps, NULL) == sum_ERROR_NULL_POINTER);
    CHECK(sum_run(context, (const void *[]){NULL}, (void *[]){total}) == sum_ERROR_NULL_POINTER);
    CHECK(sum_run(context, steps, (void *[]){NULL}) == sum_ERROR_NULL_POINTER);
    sum_reset(NULL);
    sum_free(NULL);
    CHECK(strcmp(sum_error(sum_ERROR_NULL_POINTER), "a pointer is null") == 0);
    CHECK(strcmp(sum_error(-1), sum_error(1000)) == 0);
}

/* The child has none of the context's workers. Then it makes contexts until memory runs out. */
static void check_child(twin_context *context) {
    int status, code;
    if (fork() == 0) {
        alarm(60);
        classify(context);
        CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){1 << 20, 1 << 20}) == 0);
        while ((code = twin_create(2, &context)) == twin_OK) classify(context);
        CHECK(code == twin_ERROR_OUT_OF_MEMORY && !context);
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
}

/* The caller's mode changes no result, not even on workers that start in it, and is restored. */
static void check_rounding(void) {
    static float ones[thirds_INPUT_0_BYTES / 4], results[thirds_OUTPUT_0_BYTES / 4];
    volatile float one = 1;
    thirds_context *context;
    for (size_t k = 0; k < sizeof ones / 4; k++) ones[k] = 1;
    fesetround(FE_DOWNWARD);
    CHECK(thirds_create(2, &context) == thirds_OK);
    for (int run = 0; run < 10; run++) {
        CHECK(thirds_run(context, (const void *[]){ones}, (void *[]){results}) == thirds_OK);
        for (size_t k = 0; k < sizeof results / 4; k++) CHECK(results[k] == 0x1.555556p-2f);
    }
    CHECK(one / 3 == 0x1.555554p-2f);
    fesetround(FE_TONEAREST);
    thirds_free(context);
}

int main(void) {
    sum_context *one, *other;
    digits_context *digits;
    twin_context *twin;
    for (size_t k = 0; k < sizeof pixels; k++) pixels[k] = (uint8_t)(k * 37);
    CHECK(!sum_create(1, &one) && !sum_create(2, &other));
    CHECK(!digits_create(1, &digits) && !twin_create(2, &twin));
    CHECK(digits_run(digits, pictures, (void *[]){scores}) == digits_OK);
    check_mistakes(one);
    CHECK(add(one) == 11 && add(one) == 12 && add(other) == 11);
    sum_reset(one);
    CHECK(add(one) == 11 && add(other) == 12);

    check_rounding();
    check_child(twin);

    pthread_t threads[3];
    for (int k = 0; k < 3; k++) CHECK(pthread_create(&threads[k], NULL, work, one) == 0);
    for (int k = 0; k < 3; k++) pthread_join(threads[k], NULL);
    CHECK(add(one) == 12 + 3 * RUNS);

    sum_free(one), sum_free(other), digits_free(digits), twin_free(twin);
    puts("all is well");
    return 0;
}
