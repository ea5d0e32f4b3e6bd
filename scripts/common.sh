# shellcheck shell=bash disable=SC2034
# What the scripts in this folder share.

# The distribution's own programs, whatever else the caller has installed.
SYSTEM_PATH=/usr/sbin:/usr/bin:/sbin:/bin
TEST_CACHE=${SANDBAR_TEST_CACHE:-/var/cache/sandbar-tests}
# Found before a script narrows PATH, and passed on through sudo.
: "${SANDBAR_TEST_CONDA:=$(PATH=$PATH:/usr/local/bin type -P micromamba mamba conda | head -n 1 || true)}"
: "${SANDBAR_TEST_NODE:=$(PATH=$PATH:/usr/local/bin:$SYSTEM_PATH type -P node || true)}"
export SANDBAR_TEST_CONDA SANDBAR_TEST_NODE

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Runs a command as root, keeping the variables that steer the tests and the proxy settings.
as_root() {
  if [[ $EUID -eq 0 ]]; then
    "$@"
    return
  fi
  command -v sudo >/dev/null || die "this needs root, and sudo is not installed"
  local name settings=()
  for name in "${!SANDBAR_@}" "${!VMHOST_@}" http_proxy https_proxy no_proxy; do
    [[ ! ${!name:-} ]] || settings+=("$name=${!name}")
  done
  sudo env "${settings[@]}" "$@"
}

# Returns if the caller is root. Otherwise runs the command as root and exits with its status.
become_root() {
  [[ $EUID -ne 0 ]] || return 0
  as_root "$@"
  exit
}

# Configures the source tree $1 in the folder $2 with the options that follow.
configure_in() {
  mkdir -p "$2"
  (cd "$2" && "$1/configure" --quiet "${@:3}")
}

# Makes the tests' images for the source tree $1, unless they are cached. $2 is make_all's argument.
make_images() {
  as_root env PYTHONPATH="$1/tests/integration" /usr/bin/python3 -B -c \
    "from support import images; images.make_all(${2:-})"
}

require_build() { [[ -x $1/bin/sandbar ]] || die "$1 has no build; run scripts/quickstart"; }
