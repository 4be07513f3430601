# The Debian packages that Signet needs, for ./run and .ci/run.

product_packages=(
  g++ cmake ninja-build pkg-config
  libfmt-dev libhwy-dev
  libstb-dev libexif-dev libcsv-dev libutf8proc-dev libxxhash-dev
  libavcodec-dev libavformat-dev libswscale-dev libavdevice-dev libturbojpeg0-dev
  libhdf5-dev libzip-dev libonnx-dev libprotobuf-dev
  libopenmpi-dev openmpi-bin
  nlohmann-json3-dev libcli11-dev libtomlplusplus-dev libcpp-httplib-dev
)
test_packages=(libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev libboost-context-dev ffmpeg)
full_test_packages=(chromium fonts-dejavu-core git dpkg-dev file)
# For libFuzzer, and for the one OpenMP that ThreadSanitizer can follow.
clang_packages=(clang-19 libclang-rt-19-dev libomp-19-dev llvm-19)

as_root() {
  if ((EUID == 0)); then "$@"; else command -v sudo >/dev/null && sudo "$@"; fi
}

# Where it cannot install them, it names them and goes on: they may be there from another source, or be optional.
install_packages() {
  if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    echo "This system has no apt, so nothing is installed. It needs what Debian calls: $*" >&2
    return
  fi
  local missing
  mapfile -t missing < <(comm -23 <(printf '%s\n' "$@" | sort -u) \
    <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null | sed -n 's/^installed //p' | sort -u))
  ((${#missing[@]})) || return 0
  echo "Installing: ${missing[*]}" >&2
  as_root env DEBIAN_FRONTEND=noninteractive sh -c \
    'apt-get update -qq; apt-get -o DPkg::Lock::Timeout=300 install -qq -y --no-install-recommends "$@"' sh \
    "${missing[@]}" >&2 ||
    echo "They could not be installed. If the build fails without them, have this run as root:
  apt-get install ${missing[*]}" >&2
}
