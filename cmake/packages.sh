# The Debian packages that Signet needs, for ./run and .ci/run.

product_packages=(
  g++ cmake ninja-build pkg-config
  libfmt-dev libhwy-dev
  libstb-dev libexif-dev libcsv-dev libutf8proc-dev libxxhash-dev
  libavcodec-dev libavformat-dev libswscale-dev libavdevice-dev libturbojpeg0-dev
  libhdf5-dev libzip-dev libonnx-dev libprotobuf-dev
  libopenmpi-dev openmpi-bin
  nlohmann-json3-dev libcli11-dev
)
test_packages=(libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev libboost-context-dev ffmpeg)
full_test_packages=(chromium fonts-dejavu-core)

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    [[ -e $build/signet ]] || echo "This is not Debian, so nothing is installed. You need the equivalents of: $*" >&2
    return
  fi
  local missing sudo=
  mapfile -t missing < <(comm -23 <(printf '%s\n' "$@" | sort -u) \
    <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null | sed -n 's/^installed //p' | sort -u))
  ((${#missing[@]})) || return 0
  echo "Installing: ${missing[*]}" >&2
  ((EUID == 0)) || sudo=sudo
  $sudo apt-get update -qq >&2
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}
