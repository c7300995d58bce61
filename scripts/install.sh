# Sourced by the other scripts: installs what is missing, and nothing else.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
venv=$root/build/venv

say() { echo "== $*" >&2; }
has() { command -v "$1" >/dev/null; }

# install_packages PACKAGE...: from Debian, if any are named.
install_packages() {
  (($#)) || return 0
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  if ! has apt-get || { ((EUID != 0)) && ! has sudo; }; then
    say "please install these Debian packages, or their equivalents: $*"
    exit 1
  fi
  say "installing Debian packages: $*"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  "${apt[@]}" update || say "some package lists could not be updated; trying with the rest"
  # Once something has come from that suite, what else is installed must match it.
  if [[ $* == *-22* || -d /usr/lib/llvm-22 ]] && [[ -z $(apt-cache madison llvm-22) ]] &&
    add_security_suite; then
    apt+=(-o "Dir::Etc::SourceParts=$root/build/apt-sources")
    "${apt[@]}" update || true
  fi
  "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

# Debian 12 has LLVM 22 only in its security suite, which a minimal system does
# not list. This writes the system's sources and that one to build/apt-sources.
add_security_suite() {
  local mirror
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' |
    sed -n '1s|/*$||p')
  [[ -n $mirror ]] || return 1
  say "LLVM 22 comes from $mirror-security, which is used for this installation only"
  rm -rf build/apt-sources
  mkdir -p build
  cp -rL /etc/apt/sources.list.d build/apt-sources
  echo "deb $mirror-security bookworm-security main" >build/apt-sources/qops-security.list
}

# The folder of MLIR 22's CMake package: $MLIR_DIR, or one of the usual places.
find_mlir() {
  if [[ -n ${MLIR_DIR:-} ]]; then
    echo "$MLIR_DIR"
    return
  fi
  local prefix
  for prefix in ${CONDA_PREFIX:+"$CONDA_PREFIX"} /usr/lib/llvm-22 /usr/lib64/llvm22 \
    /usr/local/lib/llvm-22 /usr/local /usr; do
    if [[ -f $prefix/lib/cmake/mlir/MLIRConfig.cmake && -x $prefix/bin/mlir-tblgen ]] &&
      grep -qs 'LLVM_VERSION_MAJOR 22' "$prefix/lib/cmake/llvm/LLVMConfig.cmake"; then
      echo "$prefix/lib/cmake/mlir"
      return
    fi
  done
}

# The folder of the headers that a plugin for clang-tidy-22 needs, if they are there.
find_clang_headers() {
  local folder
  has clang-tidy-22 && has clang++-22 || return 0
  folder=$(dirname "$(realpath "$(command -v clang-tidy-22)")")/../include
  [[ ! -f $folder/clang/AST/ASTConsumer.h ]] || realpath "$folder"
}

# conda's MLIR goes with conda's compiler, which an environment may not export.
if [[ -z ${CXX:-} && -x ${CONDA_PREFIX:-/none}/bin/c++ && $(find_mlir) == "$CONDA_PREFIX"/* ]]; then
  export CC=$CONDA_PREFIX/bin/cc CXX=$CONDA_PREFIX/bin/c++
fi

# The first Python that can make a virtual environment and build an extension.
find_python() {
  local python
  for python in ${PYTHON:+"$PYTHON"} python3 /usr/bin/python3; do
    if "$python" - 2>/dev/null <<'PYTHON'; then
import ensurepip, os, sys, sysconfig
header = os.path.join(sysconfig.get_path("include"), "Python.h")
sys.exit(sys.version_info < (3, 10) or not os.path.exists(header))
PYTHON
      echo "$python"
      return
    fi
  done
}

# install_build_tools [PACKAGE...]: what a build needs, and the packages named.
install_build_tools() {
  local packages=("$@")
  has cmake || packages+=(cmake)
  has ninja || packages+=(ninja-build)
  if [[ -z $(find_mlir) ]]; then
    packages+=(libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools zlib1g-dev libzstd-dev)
  fi
  # clang-tidy reads the precompiled header, which only its own Clang can write.
  if [[ -z ${CXX:-} ]] && ! has clang++-22 && { has apt-get || ! has c++; }; then
    packages+=(clang-22 lld-22)
  fi
  [[ -n $(find_python) ]] || packages+=(python3-dev python3-venv ca-certificates)
  install_packages "${packages[@]}"
}

# Prints the package of Clang's sanitizers, if it is missing and can be installed.
list_sanitizer_packages() {
  local runtimes=(/usr/lib/llvm-22/lib/clang/22/lib/*/libclang_rt.tsan*.a)
  [[ -n ${CXX:-} || -f ${runtimes[0]} ]] || ! has apt-get || echo libclang-rt-22-dev
}

# install_python_packages FILE [PIP_FLAG...]: the requirements in scripts/FILE, into build/venv.
install_python_packages() {
  if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
    "$(find_python)" -m venv --clear "$venv"
  fi
  cmp -s "scripts/$1" "$venv/$1" && return
  say "installing into build/venv: $(grep -v '^#' "scripts/$1" | tr '\n' ' ')"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "scripts/$1" "${@:2}"
  cp "scripts/$1" "$venv/$1"
}
