#!/usr/bin/env bash
# Installs Beam's runners and an S3 server into .runners. The tests skip whatever this machine has no installer for.
set -euo pipefail
cd "$(dirname "$0")/../.."
python=$1
tools=$PWD/.runners
beam=$(sed -n 's/^apache-beam==//p' constraints.txt)
java_beam=2.77.0  # The job servers speak Beam's portable protocol, so they need not match the Python side.
mkdir -p "$tools"

if command -v go >/dev/null; then
  GOBIN=$tools go install "github.com/apache/beam/sdks/v2/go/cmd/prism@v$beam"
fi

if command -v mvn >/dev/null && command -v java >/dev/null; then
  for runner in flink spark; do
    mvn --quiet --batch-mode --file tests/clusters/pom.xml --activate-profiles "$runner" "-Dbeam=$java_beam" \
      org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath "-Dmdep.outputFile=$tools/$runner.classpath"
  done
fi

if command -v micromamba >/dev/null && [ ! -e "$tools/seaweedfs/bin/weed" ]; then
  micromamba create --quiet --yes --prefix "$tools/seaweedfs" --channel conda-forge seaweedfs=4.18
fi

# The workers get an environment that holds only the wheel and what it needs.
"$python" -m venv "$tools/python"
rm -rf build "$tools/wheel"
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$tools/wheel" .
rm -rf build
install=("$python" -m pip --python "$tools/python/bin/python" install --quiet --constraint constraints.txt)
"${install[@]}" "$tools"/wheel/*.whl
"${install[@]}" --force-reinstall --no-deps "$tools"/wheel/*.whl
