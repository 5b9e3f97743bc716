/* What the driver loads: PTX, a cubin, a fatbin, or the record in which a program holds one. None
 * comes with its size. */
#ifndef INTERCEPT_IMAGES_H
#define INTERCEPT_IMAGES_H

#include "binary/binary.h"
#include "commands/exec/message.h"

#include <dlfcn.h>
#include <string.h>

/* __fatBinC_Wrapper_t of the toolkit's fatbinary_section.h. */
struct fatbin_record {
    uint32_t magic, version;
    const char *fatbin;
    const void *const *inputs; /* of an -rdc link: the fatbins that nvlink joined, then NULL */
};

/* NULL if the image is none. It may be a short string, so nothing past a difference is read. */
static inline const struct fatbin_record *image_record(const void *image) {
    return strncmp(image, "\xb1\x43\x62\x46", sizeof(uint32_t)) == 0 ? image : NULL;
}

/* The fatbin that an image is, or is the record of. Empty if there is none. */
static inline struct text image_fatbin(const char *image) {
    uint64_t size;
    image = image_record(image) ? image_record(image)->fatbin : image;
    if (strncmp(image, FATBIN_MAGIC, sizeof(uint32_t)) != 0)
        return (struct text){0};
    memcpy(&size, image + FATBIN_MAGIC_BYTES, sizeof size);
    return (struct text){image, FATBIN_HEADER_BYTES + size};
}

/* For diagnostics: the path if there is one, or the file that holds the image. One that was made at
 * run time has none. */
static inline const char *image_name(const void *image, const char *path) {
    Dl_info holder;
    if (path || !image)
        return path;
    return dladdr(image, &holder) && *holder.dli_fname ? basename(holder.dli_fname) : "<module>";
}

/* The code of one or more images, for a GPU. */
struct image_code {
    struct load_request request;
    const char *name;
    struct text ptxas, options;
    text_vector inputs; /* PTX and cubins */
    const char *lack;   /* why the inputs are incomplete, or NULL */
};

/* Adds to `code`, and updates its flags: LOAD_WORKS goes if the driver could not load the image. */
void image_read(struct job *job, const void *image, struct image_code *code);
/* The parts of MESSAGE_LOAD or MESSAGE_SOURCE. */
text_vector image_parts(struct job *job, struct text head, const struct image_code *code);
/* Tells `exec` that the cubin was made of the code, unless that is incomplete. */
void image_tell_source(struct job *job, const void *cubin, const struct image_code *code);

#endif
