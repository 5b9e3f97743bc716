#!/usr/bin/env python3
"""-i keeps a file's ACL and extended attributes, and adds none."""

import os
import struct
import unittest

from python_support import REVERSE, Case

ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
# user::rw- user:1234:rw- group::--- mask::rw- other::---, in the kernel's form.
ENTRIES = (1, 6, -1), (2, 6, 1234), (4, 0, -1), (16, 6, -1), (32, 0, -1)
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ENTRIES)


def attributes(path):
    return path.stat().st_mode, {name: os.getxattr(path, name) for name in os.listxattr(path)}


class Attributes(Case):
    def keeps_attributes(self, holder, name, value):
        path = self.write("a.ptx", REVERSE.read_text())
        path.chmod(0o640)
        try:
            os.setxattr(holder or path, name, value)
        except OSError as why:
            self.skipTest(f"this file system has no {name}: {why}")
        before = attributes(path)
        self.execute("ptxfix", "rewrite", "--format", "-i", path)
        self.assertNotEqual(path.read_text(), REVERSE.read_text())
        self.assertEqual(attributes(path), before)

    def test_acl(self):
        self.keeps_attributes(None, ACCESS, ACL)

    def test_user_attribute(self):
        self.keeps_attributes(None, "user.origin", b"build 7")

    def test_default_acl_of_the_folder_is_not_inherited(self):
        self.keeps_attributes(self.scratch, DEFAULT, ACL)


if __name__ == "__main__":
    unittest.main()
