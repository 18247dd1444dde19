#!/bin/sh
# seal.sh ARCHIVE COMPILER ARGUMENT...: links one relocatable object, hides all but symshape_*, and archives it.
set -e
archive=$1
shift
"$@" -Wl,--no-whole-archive -r -nostdlib -o "$archive.o"
"${OBJCOPY:-objcopy}" --wildcard --keep-global-symbol='symshape_*' "$archive.o"
rm -f "$archive"
"${AR:-ar}" rcs "$archive" "$archive.o"
