#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the image that grades.
set -euo pipefail
cd "$(dirname "$0")"
[ -d gpulab ] || cd source

if ! python3 -m pip --version; then
    apt-get update -qq
    apt-get install -y -qq python3-pip
fi
# The base image's Python may be too old. uv then fetches another.
python3 -m pip install --quiet --target .uv uv
UV_PYTHON_INSTALL_DIR="$PWD/.python" .uv/bin/uv venv --seed --python ">=3.11" .venv
.venv/bin/python -m pip install --quiet -c constraints.txt -e ".[course]"
.venv/bin/python -c "import autograder.gradescope.run, matplotlib.font_manager"
