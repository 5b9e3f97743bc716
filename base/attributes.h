/* What a file has besides its bytes: owner, group, mode, ACL and extended attributes. */
#ifndef BASE_ATTRIBUTES_H
#define BASE_ATTRIBUTES_H

#include <sys/stat.h>

/* Gives the open file the attributes of the file at `path`, whose status is `old`. Call it after
 * the last write, which clears set-ID bits and capabilities. Returns an errno. */
int attributes_copy(const char *path, const struct stat *old, int descriptor);

#endif
