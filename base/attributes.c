#include "base/attributes.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL "system.posix_acl_access"

/* Linux limits one value, and the list of names, to 64 KiB each. */
struct buffers {
    char names[65536], value[65536], present[65536];
};

static int copy_one(const char *path, int descriptor, const char *name, struct buffers *buffers) {
    const ssize_t size = getxattr(path, name, buffers->value, sizeof buffers->value);
    if (size < 0)
        return errno;
    /* A security label is usually right already, and setting one may need a privilege. */
    if (fgetxattr(descriptor, name, buffers->present, sizeof buffers->present) == size &&
        memcmp(buffers->present, buffers->value, (size_t)size) == 0)
        return 0;
    return fsetxattr(descriptor, name, buffers->value, (size_t)size, 0) == 0 ? 0 : errno;
}

static int copy_extended(const char *path, int descriptor, struct buffers *buffers) {
    const ssize_t size = listxattr(path, buffers->names, sizeof buffers->names);
    if (size < 0)
        return errno == ENOTSUP ? 0 : errno;
    bool has_acl = false;
    int error = 0;
    for (const char *name = buffers->names; name < buffers->names + size && !error;
         name += strlen(name) + 1) {
        /* IMA and EVM hold checksums of the old contents, which the kernel renews. */
        if (strcmp(name, ACL) == 0)
            has_acl = true;
        else if (strcmp(name, "security.ima") != 0 && strcmp(name, "security.evm") != 0)
            error = copy_one(path, descriptor, name, buffers);
    }
    /* The ACL comes last, as it may make the file read-only. A new file inherits its folder's
     * default ACL, which would open it to users whom the old one kept out. */
    if (!has_acl)
        fremovexattr(descriptor, ACL);
    return error || !has_acl ? error : copy_one(path, descriptor, ACL, buffers);
}

int attributes_copy(const char *path, const struct stat *old, int descriptor) {
    /* Only a privileged user can keep another's ownership, and set-ID bits go with it. */
    const bool keeps_owner = fchown(descriptor, old->st_uid, old->st_gid) == 0;
    const bool group_matters = (old->st_mode >> 3 & 7) != (old->st_mode & 7);
    if (!keeps_owner && fchown(descriptor, (uid_t)-1, old->st_gid) != 0 && group_matters)
        return errno;
    struct buffers *buffers = malloc(sizeof *buffers);
    const int error = buffers ? copy_extended(path, descriptor, buffers) : ENOMEM;
    free(buffers);
    /* This fails only where the file system has no modes, such as FAT. */
    fchmod(descriptor, old->st_mode & (keeps_owner ? 07777 : 0777));
    return error;
}
