#!/usr/bin/env bash
# `make versions`: install the package as users do, on Colab's JAX and on the newest, and test it there.
# COLAB_ENV and NEWEST_ENV name new folders in which to keep the two environments.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
colab_python=$("$1" -c 'import sys; print(sys.executable)')
python=$("$2" -c 'import sys; print(sys.executable)')
colab_pins=$'jax==0.7.2\njaxlib==0.7.2\nnumpy==2.1.3'

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
colab=${COLAB_ENV:-$scratch/colab}
newest=${NEWEST_ENV:-$scratch/newest}
mkdir "$colab" "$newest"
while read -r test; do echo "$checkout/tests/$test"; done < "$checkout/tests/core.txt" > core-tests

pins() {
    "$1/bin/pip" freeze | grep -E '^(jax|jaxlib|numpy)=='
}

# The main job comes first, so that no test tool can stand in for a missing dependency.
check() {
    local env=$1 name=$2
    "$env/bin/jaxrl-fa" demo --steps 1000 --seeds 16 --no-progress --figure "$name.png"
    "$env/bin/jaxrl-fa" run riverswim --steps 1000 --seeds 16 --no-progress --out "$name-runs"
    "$env/bin/jaxrl-fa" plot "$name-runs"
    test -s "$name.png"
    test -s "$name-runs.png"
    pins "$env" | tee kept
    "$env/bin/pip" install -q --constraint kept gymnasium hypothesis pytest pytest-timeout
    "$env/bin/pytest" -q -p no:cacheprovider @core-tests
}

"$python" -m venv tools
tools/bin/pip install -q build
tools/bin/python -m build --outdir dist "$checkout" > build.log 2>&1 || { cat build.log; exit 1; }
wheel=$(echo "$scratch"/dist/*.whl)

echo "== The wheel, over Colab's JAX"
"$colab_python" -m venv "$colab"
echo "$colab_pins" | xargs "$colab/bin/pip" install -q
"$colab/bin/pip" install -q "$wheel"
diff <(echo "$colab_pins") <(pins "$colab")
check "$colab" colab

echo "== The last commit by its git URL, on the newest JAX"
url="git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)"
"$python" -m venv "$newest"
"$newest/bin/pip" install -q "$url"
"$newest/bin/pip" install -q --upgrade jax
check "$newest" newest
