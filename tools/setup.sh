# shellcheck shell=bash
# What tools/quickstart and tools/test share. Source it from the project's root.
#
#   SYMSHAPE_PYTHON    a Python whose torch to use
#   SYMSHAPE_NO_TORCH  if set, use no torch and install none

say() { printf '== %s\n' "$*" >&2; }

# Installs those of these Debian packages that are missing.
need_packages() {
  local package missing=() sudo=()
  if ! command -v dpkg-query >/dev/null; then
    say "This is no Debian system, so see to it that the equivalents of these are installed: $*"
    return
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]} with apt-get"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

has_torch() { "$1" subprojects/libtorch/locate.py >/dev/null 2>&1; }

# The absolute path of a Python, which Meson needs. Links stay, because a virtual environment's Python is one.
path_of() { "$1" -c 'import sys; print(sys.executable)'; }

install_torch() {
  if command -v micromamba >/dev/null; then
    say "Installing conda-forge's CPU build of torch (about 300 MB) into .deps/torch"
    rm -rf .deps/torch
    micromamba create -y -q -p "$PWD/.deps/torch" -c conda-forge 'pytorch-cpu=2.14' numpy pip >&2 && return
  fi
  say "Installing PyPI's torch into .deps/torch"
  need_packages python3-venv
  python3 -m venv --clear .deps/torch && .deps/torch/bin/pip install -q 'torch>=2.10' numpy >&2
}

# Sets $python to one that has torch, the user's own if there is one. It is empty if none is to be had.
find_torch() {
  python=
  [[ -z ${SYMSHAPE_NO_TORCH-} ]] || return 0
  if [[ -n ${SYMSHAPE_PYTHON-} ]]; then
    "$SYMSHAPE_PYTHON" subprojects/libtorch/locate.py >/dev/null
    python=$(path_of "$SYMSHAPE_PYTHON")
  elif has_torch python3; then
    python=$(path_of python3)
  elif has_torch .deps/torch/bin/python || install_torch; then
    python=$PWD/.deps/torch/bin/python
  else
    say "torch could not be installed. Everything but \`symshape run\` works without it."
  fi
}

# configure FOLDER [OPTION...]: sets a build folder up, or brings it up to date with the options and the torch.
configure() {
  local folder=$1 options=(-Dexecution=disabled) torch= again=()
  shift
  if [[ -n $python ]]; then
    options=(-Dexecution=enabled "-Dlibtorch:python=$python")
    torch=$("$python" subprojects/libtorch/locate.py)
  fi
  options+=("$@")
  [[ $(cat "$folder/configured" 2>/dev/null) != "$torch ${options[*]}" ]] || return 0
  [[ ! -f $folder/build.ninja ]] || again=(--wipe)
  meson setup "${again[@]}" "$folder" "${options[@]}" >"$folder.log" || { cat "$folder.log" >&2 && return 1; }
  rm "$folder.log"
  echo "$torch ${options[*]}" >"$folder/configured"
}

set_up() {
  need_packages gcc g++ libc6-dev meson ninja-build pkg-config python3 libglib2.0-dev libzip-dev libyajl-dev "$@"
  find_torch
}

# Makes .deps/test, a virtual environment that has the tests' packages and sees the torch of $python.
set_up_test_environment() {
  local base=${python:-python3} stamp
  stamp="$base $(cat tests/requirements.txt)"
  [[ $(cat .deps/test/configured 2>/dev/null) != "$stamp" ]] || return 0
  say "Installing the tests' Python packages into .deps/test"
  "$base" -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
  "$base" -c 'import os, sysconfig as s; os.stat(s.get_path("include") + "/Python.h")' 2>/dev/null || need_packages python3-dev
  "$base" -m venv --clear .deps/test
  if [[ -n $python ]]; then
    "$python" -c 'import importlib.util as u, pathlib; print(pathlib.Path(u.find_spec("torch").origin).parents[1])' \
      >"$(.deps/test/bin/python -c 'import site; print(site.getsitepackages()[0])')/torch.pth"
  fi
  .deps/test/bin/pip install -q --disable-pip-version-check -r tests/requirements.txt
  echo "$stamp" >.deps/test/configured
}
