# shellcheck shell=bash
# Finds out what is missing for a build, and installs it where that can be done unasked.

have_program() { command -v "$1" >/dev/null; }

build_jobs() { echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"; }

# Whether the compiler finds one of these headers, also under a conda environment's prefix.
have_header() {
  local header
  for header in "$@"; do
    if printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$header" |
      "${CXX:-c++}" ${CONDA_PREFIX:+-isystem "$CONDA_PREFIX/include"} -E -x c++ - >/dev/null 2>&1; then
      return 0
    fi
  done
  return 1
}

# Debian ships this library apart from Boost's headers.
have_boost_filesystem() {
  have_header boost/process/child.hpp boost/process/v1/child.hpp &&
    { [[ -n ${CONDA_PREFIX:-} ]] || ! have_program dpkg || dpkg -s libboost-filesystem-dev >/dev/null 2>&1 ||
      [[ $("${CXX:-c++}" -print-file-name=libboost_filesystem.a) == /* ]]; }
}

debian_packages=()
conda_packages=()

# need DEBIAN CONDA CHECK...: notes the packages unless the check succeeds. "-" is no package.
need() {
  local debian=$1 conda=$2
  shift 2
  if ! "$@"; then
    debian_packages+=("$debian")
    [[ $conda == - ]] || conda_packages+=("$conda")
  fi
}

need_for_build() {
  need g++ cxx-compiler have_program "${CXX:-c++}"
  need cmake cmake have_program cmake
  need ninja-build ninja have_program ninja
  need_libraries
}

need_libraries() {
  need libboost-filesystem-dev libboost-devel have_boost_filesystem
  need libcli11-dev cli11 have_header CLI/CLI.hpp
  need libfmt-dev fmt have_header fmt/format.h
  need nlohmann-json3-dev nlohmann_json have_header nlohmann/json.hpp
  need librapidcheck-dev rapidcheck have_header rapidcheck.h
  need libfccp-dev - have_header libfccp/csv.h fast-cpp-csv-parser/csv.h csv.h
}

have_python_venv() { python3 -c 'import ensurepip, venv' 2>/dev/null; }

need_for_tests() {
  need libgmock-dev gmock have_header gmock/gmock.h
  need python3-venv python have_python_venv
  need shellcheck shellcheck have_program shellcheck
  need git git have_program git
  need hlint - have_program hlint
  need ormolu - have_program ormolu
  # Other versions format differently and have other checks.
  need clang-format-14 clang-format-14 have_program clang-format-14
  need clang-tidy-14 clang-tools=14 have_clang_tidy
}

have_clang_tidy() { have_program clang-tidy-14 || clang-tidy --version 2>/dev/null | grep -q 'version 14'; }

# conda_environment FOLDER PACKAGES...: makes it from conda-forge, unless it is there. It returns 77
# if there is no program to make it with.
conda_environment() {
  local tool
  [[ ! -f $1/conda-meta/made ]] || return 0
  tool=$(command -v micromamba || command -v mamba || command -v conda) || return 77
  rm -rf "$1"
  "$tool" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}" >&2 &&
    touch "$1/conda-meta/made"
}

is_debian() { have_program apt-get && grep -qsE '^ID(_LIKE)?=.*(debian|ubuntu)' /etc/os-release; }

explain_missing() {
  echo "gpufuzz needs packages that it cannot install here. Install them, and run this again."
  echo "  Debian or Ubuntu:  sudo apt-get install ${debian_packages[*]}"
  if ((${#conda_packages[@]} > 0)); then
    echo "  Without root:      micromamba create -n gpufuzz -c conda-forge ${conda_packages[*]}"
    echo "                     micromamba activate gpufuzz"
  fi
  if [[ " ${debian_packages[*]} " == *" libfccp-dev "* ]]; then
    echo "  conda-forge lacks fast-cpp-csv-parser: put its one header, csv.h, in \$CONDA_PREFIX/include."
  fi
}

# Exits with status 3 if something is missing and cannot be installed.
install_missing() {
  ((${#debian_packages[@]} > 0)) || return 0
  local as_root=()
  if [[ $(id -u) != 0 ]]; then
    as_root=(sudo -n)
  fi
  if is_debian && "${as_root[@]}" true 2>/dev/null; then
    echo "Installing ${debian_packages[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${debian_packages[@]}" >/dev/null && return 0
  fi
  explain_missing >&2
  exit 3
}

# fetch_sanitizer FOLDER: puts NVIDIA's Sanitizer API there, whose headers the race checker is built
# with. Without nvcc there is no race checker, and without this the Toolkit's headers are tried.
fetch_sanitizer() {
  [[ ! -d $1/nvidia ]] || return 0
  have_program "${CUDACXX:-nvcc}" || [[ -x ${CUDA_HOME:-/usr/local/cuda}/bin/nvcc ]] || return 0
  { python3 -m venv "$1/pip" &&
    "$1/pip/bin/pip" install --quiet --disable-pip-version-check --retries 1 --no-deps \
      --target "$1" nvidia-cuda-sanitizer-api==13.4.92; } >/dev/null 2>&1 ||
    echo "pip could not fetch nvidia-cuda-sanitizer-api, so the race checker may be left out." >&2
  rm -rf "$1/pip"
}

# configure FOLDER [CMAKE ARGUMENTS]: a new folder gets a unity build, which takes a third as long.
configure() {
  local folder=$1 first=() log
  shift
  fetch_sanitizer "$folder/sanitizer"
  [[ -f $folder/CMakeCache.txt ]] || first=(-G Ninja -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=16)
  if ! log=$(cmake -S "$(dirname "${BASH_SOURCE[0]}")/.." -B "$folder" "${first[@]}" \
    ${CONDA_PREFIX:+"-DCMAKE_PREFIX_PATH=$CONDA_PREFIX"} "$@" 2>&1); then
    echo "$log" >&2
    exit 3
  fi
}
