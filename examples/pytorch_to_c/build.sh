#!/bin/sh
# From a PyTorch module to a C program, in the current folder. Needs requirements.txt and tdx.
set -eu
here=$(dirname "$0")
"${PYTHON:-python3}" "$here/export.py"
tdx compile digits.mlir -o digits.o
"${CC:-cc}" -I. "$here/main.c" digits.o -lm -o digits
./digits
