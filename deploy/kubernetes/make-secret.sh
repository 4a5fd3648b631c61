#!/bin/sh
# Writes secret.env beside this script, with a new cluster secret and API key, unless it is there.
set -eu
file=$(dirname "$0")/secret.env
random() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }
umask 077
[ -e "$file" ] || printf 'TRUSTMESH_SECRET=%s\nTRUSTMESH_API_KEY=%s\n' "$(random)" "$(random)" >"$file"
