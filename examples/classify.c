/* Classifies a digit with an exported library, and no Python. The README has the commands. */
#include <stdint.h>
#include <stdio.h>

#include "digits.h"

/* digit.png, reduced to the model's 8 by 8 pixels. */
static const uint8_t pixels[digits_INPUT_0_BYTES] = {
    255, 255, 191, 32, 159, 255, 255, 255,
    255, 255,  96, 16, 223, 255, 255, 255,
    255, 255,   0, 80, 255, 255, 255, 255,
    255, 255,  48, 80, 255, 255, 255, 255,
    255, 207,   0, 64, 128, 207, 255, 255,
    255, 223,   0, 32, 128,  64, 112, 255,
    255, 255,   0, 48, 191,  64,  64, 255,
    255, 255, 159, 16,   0,  64, 239, 255,
};
static const char *const labels[] = {"zero", "one", "two",   "three", "four",
                                     "five", "six", "seven", "eight", "nine"};

int main(void) {
    /* A quantized tensor stands for scale * (stored - zero point). */
    int8_t image[digits_INPUT_0_BYTES], scores[digits_OUTPUT_0_BYTES];
    for (int k = 0; k < digits_INPUT_0_BYTES; k++) {
        int steps = (int)(pixels[k] / 255.0f / digits_INPUT_0_SCALE + 0.5f);
        image[k] = (int8_t)(steps + digits_INPUT_0_ZERO_POINT);
    }

    const void *inputs[] = {image};
    void *outputs[] = {scores};
    digits_context *context;
    int code = digits_create(1, &context);
    if (code == digits_OK) code = digits_run(context, inputs, outputs);
    digits_free(context);
    if (code != digits_OK) {
        fprintf(stderr, "classify: %s\n", digits_error(code));
        return 1;
    }

    int best = 0;
    for (int k = 1; k < digits_OUTPUT_0_BYTES; k++)
        if (scores[k] > scores[best]) best = k;
    float probability = digits_OUTPUT_0_SCALE * (scores[best] - digits_OUTPUT_0_ZERO_POINT);
    printf("%s (%.1f%%)\n", labels[best], 100 * probability);
    return 0;
}
