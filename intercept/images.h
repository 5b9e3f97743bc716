/* What the driver loads: PTX, a cubin, a fatbin, or the record in which a program holds one. None
 * comes with its size. */
#ifndef INTERCEPT_IMAGES_H
#define INTERCEPT_IMAGES_H

#include "base/job.h"
#include "commands/exec/message.h"

/* The code of one or more images, for a GPU. */
struct image_code {
    struct load_request request;
    const char *name;
    struct text ptxas, options;
    text_vector inputs; /* PTX and cubins */
    const char *lack;   /* why the inputs are incomplete, or NULL */
};

/* Adds to `code`. It clears LOAD_WORKS if the driver could not load the image, and may set others.
 */
void image_read(struct job *job, const void *image, struct image_code *code);
/* The parts of MESSAGE_LOAD or MESSAGE_SOURCE. */
text_vector image_parts(struct job *job, struct text head, const struct image_code *code);
/* Tells `exec` that the cubin was made of the code, unless that is incomplete. */
void image_tell_source(struct job *job, const void *cubin, const struct image_code *code);

#endif
