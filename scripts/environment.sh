# Sourced by the other scripts. Makes .venv with the tested versions, and sets $root and $python.
# The first argument of `ensure` names the extras to install, such as "[dev]".
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python="$root/.venv/bin/python"

ensure() {
  local stamp="$root/.venv/installed${1:-}" wanted
  wanted=$(echo "$root" | cat - "$root/pyproject.toml" "$root/constraints.txt" | cksum)
  [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
  [ "$(cat "$root/.venv/installed[dev]" 2>/dev/null)" = "$wanted" ] && [ -z "${1:-}" ] && return
  if [ ! -x "$python" ]; then
    if ! "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
      echo "Tenon needs Python 3.11 or newer. Name one with PYTHON=/path/to/python." >&2
      exit 2
    fi
    "${PYTHON:-python3}" -m venv "$root/.venv"
  fi
  echo "Installing Tenon into $root/.venv. This takes a few minutes, once." >&2
  local pip=("$python" -m pip install --quiet --disable-pip-version-check)
  local build
  build=$("$python" -I "$root/workflows/doctor/nvidia.py")
  # torch goes first, and one that is there already stays: it may be a build for this machine's GPU.
  if ! "$python" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("torch"))'; then
    if [ "$build" != cu126 ]; then
      "${pip[@]}" torch==2.13.0 >&2 # On Linux, PyPI's build is for CUDA 13.
    elif ! "${pip[@]}" torch==2.13.0 --index-url "https://download.pytorch.org/whl/$build" >&2; then
      echo "This GPU needs torch's $build build, which cannot be fetched. See docs/installing.md." >&2
      exit 1
    fi
  fi
  # With bitsandbytes, a card of 8 to 16 GB holds a 7B model.
  "${pip[@]}" --constraint "$root/constraints.txt" --editable "$root${1:-}" ${build:+bitsandbytes} >&2
  echo "$wanted" >"$stamp"
}
