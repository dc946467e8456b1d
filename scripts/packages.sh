# shellcheck shell=bash
# System packages, for setup.sh. A need is tested by trying it, so that a tool from any source satisfies it.

missing_names=()
missing_packages=()

# need NAME DEBIAN_PACKAGES TEST...: notes NAME as missing unless the command TEST succeeds.
need() {
    local name=$1 packages
    read -ra packages <<<"$2"
    shift 2
    if ! "$@" >/dev/null 2>&1 </dev/null; then
        missing_names+=("$name")
        missing_packages+=("${packages[@]}")
    fi
}

as_root() {
    if [[ $(id -u) == 0 ]]; then "$@"; else sudo "$@"; fi
}

# Installs what `need` noted; or, where it cannot, says what to install and stops.
install_missing() {
    ((${#missing_names[@]} > 0)) || return 0
    local names
    printf -v names '%s, ' "${missing_names[@]}"
    command -v apt-get >/dev/null ||
        die "install these with your package manager, then try again: ${names%, } (on Debian: ${missing_packages[*]})"
    [[ $(id -u) == 0 ]] || command -v sudo >/dev/null ||
        die "there is no sudo. As root, run this, then try again: apt-get install ${missing_packages[*]}"

    say "installing ${missing_packages[*]}"
    local unattended=(as_root env DEBIAN_FRONTEND=noninteractive)
    # After an interrupted run, apt refuses to work until dpkg has finished.
    [[ -z $(dpkg --audit 2>/dev/null) ]] || logged "${unattended[@]}" dpkg --configure -a || true
    # One unreachable source fails the update, though the others may have all that we need.
    logged "${unattended[@]}" apt-get update || true
    logged "${unattended[@]}" apt-get install -y --no-install-recommends -o DPkg::Lock::Timeout=300 \
        "${missing_packages[@]}" || die "could not install ${missing_packages[*]}"
    missing_names=()
    missing_packages=()
}

compiles() {
    local compiler=$1 language=$2
    $compiler -x "$language" -include stdio.h -fsyntax-only /dev/null
}

has_library() {
    PATH=$PATH:/sbin:/usr/sbin ldconfig -p | grep -F "$1"
}

has_certificates() {
    # Only Debian's small images come without them.
    ! command -v apt-get || [[ -s /etc/ssl/certs/ca-certificates.crt ]]
}

# 20.16 or later, or 22.3 or later: those that have this function.
has_node() {
    node -e "process.exit(process.getBuiltinModule ? 0 : 1)"
}

has_chromium() {
    command -v "${WGFLASH_CHROMIUM:-chromium}" || command -v chromium-browser || command -v google-chrome
}

links_wasi() {
    clang-19 --target=wasm32-wasi --sysroot=/usr -mexec-model=reactor -x c /dev/null -o /dev/null
}

need_to_build() {
    need "a C compiler" "gcc libc6-dev" compiles "${CC:-cc}" c
    need "CMake" cmake command -v cmake
    need "pkg-config" pkg-config command -v pkg-config
    need "Jansson's headers" libjansson-dev pkg-config --exists jansson
    need "utf8proc's headers" libutf8proc-dev pkg-config --exists libutf8proc
    need "PCRE2's headers" libpcre2-dev pkg-config --exists libpcre2-8
    need "OpenSSL's headers" libssl-dev pkg-config --exists libcrypto
    need "libcurl's headers" libcurl4-openssl-dev pkg-config --exists libcurl
}

need_to_download() {
    need "Python 3 with pip" python3-pip python3 -m pip --version
    need "CA certificates" ca-certificates has_certificates
}

need_to_run() {
    need "CA certificates" ca-certificates has_certificates
    if [[ $(uname -s) == Linux ]]; then need "the Vulkan loader" libvulkan1 has_library libvulkan.so.1; fi
}

need_to_test() {
    need "a C++ compiler" g++ compiles "${CXX:-c++}" c++
    need "Python's headers" python3-dev python3 -c \
        "import os, sysconfig; os.stat(sysconfig.get_path('include') + '/Python.h')"
    need "Python's venv" python3-venv python3 -c "import ensurepip, venv"
    if ! command -v micromamba >/dev/null; then
        need "Node.js 20.16 or later" nodejs has_node
        need "npm" npm command -v npm
    fi
    need "git" git command -v git
    need "Chromium" chromium has_chromium
    # Elsewhere, the JavaScript build fetches a compiler by itself.
    if command -v apt-get >/dev/null; then
        need "clang for WebAssembly" "clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32" links_wasi
    fi
}

need_for_windows() {
    need "MinGW-w64" gcc-mingw-w64-x86-64-win32 compiles x86_64-w64-mingw32-gcc c
}

need_to_lint() {
    need_for_windows
    need "clang-format" clang-format command -v clang-format
    need "clang-tidy" clang-tidy command -v clang-tidy
    need "ShellCheck" shellcheck command -v shellcheck
}
