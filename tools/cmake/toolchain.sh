# shellcheck shell=bash
# Finds the toolchain, installs what is missing into the build folder, and configures. tools/demo, tools/test and
# tools/lint source this.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=${GRIDFOLD_BUILD_DIR:-$root/build}
mkdir -p "$build"
build=$(cd "$build" && pwd)
# shellcheck disable=SC2034 # for the scripts that source this
jobs=$(nproc)

fail() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

# at_least VERSION LEAST
at_least() { [[ -n $1 && $(printf '%s\n' "$1" "$2" | sort -V | head -n 1) == "$2" ]]; }

version_of() { "$1" --version 2>/dev/null | grep -oE '[0-9]+\.[0-9]+(\.[0-9]+)?' | head -n 1 || true; }
nvcc_version() { "$1" --version 2>/dev/null | sed -nE 's/.*release ([0-9.]+),.*/\1/p' || true; }

# provide NAME WHAT PACKAGE...: installs the conda-forge packages into $build/deps/NAME, unless they are there.
provide() {
  local prefix=$build/deps/$1 what=$2 installer
  shift 2
  [[ -f $prefix/.packages && $(<"$prefix/.packages") == "$*" ]] && return
  installer=$(command -v micromamba mamba conda | head -n 1 || true)
  [[ -n $installer ]] || fail "this needs $what. Install it, or put micromamba on the PATH to have it fetched ($*)."
  echo "Installing $what into $prefix" >&2
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
    fail "could not install $what from conda-forge ($*)."
  echo "$*" >"$prefix/.packages"
}

find_cuda() {
  command -v "${CXX:-c++}" >/dev/null || fail "this needs a C++17 compiler, such as g++."
  for nvcc in "${CUDACXX:-}" "$(command -v nvcc || true)" "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc"; do
    at_least "$(nvcc_version "$nvcc")" 12.4 && return
  done
  provide cuda "the CUDA toolkit 12.4 or later" cuda-version=13.0 cuda-nvcc=13.0.88 cuda-nvrtc-dev=13.0.88
  nvcc=$build/deps/cuda/bin/nvcc
}

# configure [CMAKE OPTION...]
configure() {
  find_cuda
  if ! at_least "$(version_of cmake)" 3.25 || ! command -v make ninja >/dev/null; then
    provide cmake "CMake 3.25 or later, with Ninja or make" cmake=3.31.8 ninja=1.13.1
    PATH=$build/deps/cmake/bin:$PATH
  fi
  local first_time=()
  if [[ ! -f $build/CMakeCache.txt ]]; then
    first_time=("-DCMAKE_CUDA_COMPILER=$nvcc")
    if command -v ninja >/dev/null; then first_time+=(-G Ninja); fi
  fi
  cmake -S "$root" -B "$build" "${first_time[@]}" "$@" >"$build/configure.log" 2>&1 || {
    cat "$build/configure.log" >&2
    fail "CMake could not configure the build."
  }
}

# configure_for_this_machine [CMAKE OPTION...]: sets has_gpu, and without a GPU configures for the emulator.
configure_for_this_machine() {
  local emulate=ON
  has_gpu=false
  configure "$@"
  cmake --build "$build" --target gridfold_with_gpu
  # shellcheck disable=SC2034 # for the scripts that source this
  if "$build/bin/gridfold_with_gpu" 2>/dev/null; then has_gpu=true emulate=OFF; fi
  grep -qx "GRIDFOLD_EMULATE:BOOL=$emulate" "$build/CMakeCache.txt" || configure -DGRIDFOLD_EMULATE=$emulate
}
