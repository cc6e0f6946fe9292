/* usage: first_result [memory]
 *
 * Gets one result from the exported library `net`, or with -DEMPTY does nothing. With an argument it
 * then prints /proc/self/status. */
#include <stdio.h>
#include <string.h>

#ifndef EMPTY
#include "net.h"
static char input[net_INPUT_0_BYTES], output[net_OUTPUT_0_BYTES];
#endif

int main(int count, char **arguments) {
#ifndef EMPTY
    net_context *context;
    memset(input, 1, sizeof input);
    if (net_create(1, &context) || net_run(context, (const void *[]){input}, (void *[]){output}))
        return 1;
#endif
    FILE *status = count > 1 ? fopen("/proc/self/status", "r") : NULL;
    for (int letter; status && (letter = getc(status)) != EOF;) putchar(letter);
    return 0;
}
