#!/bin/sh
# Prints the C that defines rule_files (see passes/rules/rules.h) from the files that are named.
set -eu

echo '#include "passes/rules/rules.h"'
echo 'const struct source rule_files[] = {'
for file; do
    # Numbers, since a string literal may have only 4,095 characters.
    echo "{.name = \"$file\", .size = $(wc -c <"$file"), .text = (const char[]){"
    od -An -v -td1 "$file" | sed 's/[0-9]\{1,\}/&,/g'
    echo '0}},'
done
echo '};'
echo "const uint32_t rule_file_count = $#;"
