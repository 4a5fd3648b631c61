#!/bin/sh
# Adds the cluster's secret and its three keys to secret.env beside this script. Those that are
# there already stay as they are.
set -eu
file=$(dirname "$0")/secret.env
random() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }
umask 077
[ -e "$file" ] || : >"$file"
for name in TRUSTMESH_SECRET TRUSTMESH_API_KEY TRUSTMESH_WRITE_KEY TRUSTMESH_READ_KEY; do
  grep -q "^[[:space:]]*$name=" "$file" && continue
  # An editor may have left the last line without its end.
  [ -z "$(tail -c 1 "$file")" ] || echo >>"$file"
  echo "$name=$(random)" >>"$file"
done
