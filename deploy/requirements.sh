#!/bin/sh
# Prints what the servers need: the dependencies in pyproject.toml between its first two comments.
set -eu
awk -F'"' '/^dependencies = \[/ { inside = 1; next }
           inside && /^ *#/ { if (++comments == 2) exit; next }
           inside { print $2 }' "$(dirname "$0")/../pyproject.toml"
