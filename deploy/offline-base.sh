#!/usr/bin/env bash
# Builds the two images that deploy/Dockerfile starts from, for a Debian host that can pull none.
# Packages come from wherever the host's apt and pip get theirs. Run it as root:
#
#   eval "$(deploy/offline-base.sh)" && docker compose up
set -euo pipefail
cd "$(dirname "$0")/.."

base=trustmesh-base:offline
builder=trustmesh-builder:offline

fail() {
  echo "offline-base.sh: $1" >&2
  exit 1
}

# Debian with Python, and with the one package that the Dockerfile adds.
build_base() {
  [ "$(id -u)" = 0 ] || fail "debootstrap needs root"
  command -v debootstrap >/dev/null || fail "debootstrap is missing: apt-get install debootstrap"
  local suite mirror root=$work/root
  suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    "Release: $suite" "Component: main" | sed -n 1p)
  [ -n "$mirror" ] || fail "apt has no source for $suite main"
  debootstrap --variant=minbase --include=python3-venv,busybox "$suite" "$root" "$mirror"
  # With no source left, the Dockerfile's apt-get needs no network.
  rm -rf "$root"/etc/apt/sources.list "$root"/var/{cache/apt/archives/*.deb,lib/apt/lists/*} \
    "$root"/usr/share/{info,locale,man}/*
  tar -C "$root" -c . | docker import - "$base"
}

# The same, with every wheel that the build installs.
build_builder() {
  local version context=$work/builder
  version=$(docker run --rm --network none "$base" python3 -V)
  { deploy/requirements.sh && sed -n 's/^requires = \["\(.*\)"\]/\1/p' pyproject.toml; } >"$work/wanted"
  python3 -m pip download --quiet --only-binary :all: --python-version "${version#Python }" \
    --constraint constraints.txt --requirement "$work/wanted" --dest "$context/wheels"
  printf '%s\n' "FROM $base" "COPY wheels /wheels" "ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels" \
    >"$context/Dockerfile"
  docker build --quiet --tag "$builder" "$context"
}

docker info >/dev/null 2>&1 || fail "no Docker engine answers"
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
docker image inspect "$base" >/dev/null 2>&1 || build_base >&2
build_builder >&2

echo "export TRUSTMESH_BASE=$base"
echo "export TRUSTMESH_BUILDER=$builder"
