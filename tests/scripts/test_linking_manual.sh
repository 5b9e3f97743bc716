#!/usr/bin/env bash
# The commands of docs/linking.md print what it shows.
. tests/scripts/lib.sh

python3 tests/scripts/test_readme.py . docs/linking.md
