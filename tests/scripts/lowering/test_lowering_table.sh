#!/usr/bin/env bash
# No form of the instruction table makes a rule fail, and the manual says what lowers to where.
. tests/scripts/lib.sh

needs_build
python3 -B tests/lowering/every_form.py --ptxfix "$PTXFIX" --build "$BUILD"
