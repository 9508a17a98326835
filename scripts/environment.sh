# Sourced by the other scripts. `use_environment NAME [EXTRAS]` creates or refreshes a virtual
# environment with the checkout installed in it, and puts it first on PATH.
# It lies outside the checkout, because Isaac Sim unloads every module under an extension's folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

use_environment() {
    local cache=${XDG_CACHE_HOME:-$HOME/.cache}/foresight extras=${2:-}
    venv=${FORESIGHT_VENVS:-$cache/venvs/$(printf %s "$root" | cksum | cut -d' ' -f1)}/$1
    local stamp="$venv/.installed-$extras" wanted
    wanted="$root $(cat "$root/pyproject.toml" "$root/scripts/environment.sh" | cksum)"
    if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || [ ! -x "$venv/bin/python" ]; then
        mkdir -p "$venv"
        (
            # Two commands started together must not install over each other.
            if command -v flock >/dev/null; then flock 9; fi
            install_checkout "$extras" && echo "$wanted" >"$stamp"
        ) >&2 9>"$venv/.lock" || {
            echo "foresight: could not set up $venv" >&2
            exit 3
        }
    fi
    export PATH="$venv/bin:$PATH"
}

install_checkout() {
    echo "Setting up $venv. This takes a minute or two, once."
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        "$(find_python)" -m venv "$venv" || return
    fi
    local pip=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check)
    # On Linux, the usual PyTorch brings gigabytes of CUDA libraries. Without a GPU, prefer the CPU build.
    if [ "$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1 &&
        ! "${pip[@]}" --no-index --no-deps torch >/dev/null 2>&1; then
        "${pip[@]}" --no-deps 'torch==2.13.0+cpu' >/dev/null 2>&1 ||
            "${pip[@]}" --no-deps --index-url https://download.pytorch.org/whl/cpu torch ||
            echo "No CPU build of PyTorch is available, so the full one will be installed."
    fi
    "${pip[@]}" --editable "$root${1:+[$1]}"
}

find_python() {
    for name in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    echo "Foresight needs Python 3.11 or later. Set PYTHON to one." >&2
    echo false
}
