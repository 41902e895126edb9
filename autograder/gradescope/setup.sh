#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the image that grades.
set -euo pipefail
cd "$(dirname "$0")"
[ -d gpulab ] || cd source
umask 022

# Student code runs as nobody, who cannot use a Python under /root, say. `env` is there because
# setpriv itself starts a program with root's access to files.
as_nobody() {
    setpriv --reuid=65534 --regid=65534 --clear-groups env "$@"
}

usable_python() {
    local each real
    for each in $(type -ap python3 python3.{11..14}); do
        real=$("$each" -c "import os, sys; print(os.path.realpath(sys._base_executable))") || continue
        if as_nobody "$real" -c "import ssl, sys; sys.exit(sys.version_info < (3, 11))"; then
            echo "$real"
            return
        fi
    done 2>/dev/null
    return 1
}

if ! python3 -m pip --version; then
    apt-get update -qq
    apt-get install -y -qq python3-pip
fi
python3 -m pip install --quiet --target .uv uv
if python=$(usable_python); then
    .uv/bin/uv venv --seed --python "$python" .venv
else
    echo "This image has no Python 3.11 or later that the user nobody can run. Fetching one."
    UV_PYTHON_INSTALL_DIR="$PWD/.python" .uv/bin/uv venv --seed --managed-python --python ">=3.11" .venv
fi
.venv/bin/python -m pip install --quiet -c constraints.txt -e ".[course]"
.venv/bin/python -c "import autograder.gradescope.run, matplotlib.font_manager"

if ! as_nobody "$PWD/.venv/bin/python" -c "import gpulab, ipykernel.kernelapp, numpy"; then
    echo "The user nobody cannot run $PWD/.venv/bin/python, so no submission could be graded." >&2
    echo "Choose a base image that has setpriv, and in which every user can read $PWD." >&2
    exit 1
fi
