#!/usr/bin/env bash
# Builds the image with Cloud Build, and registers it as a Flex Template if that is given a path.
set -euo pipefail

if [ $# -lt 2 ] || [ $# -gt 3 ]; then
  echo "usage: $0 PROJECT IMAGE [gs://BUCKET/TEMPLATE.json]" >&2
  exit 2
fi
project=$1 image=$2 template=${3:-}
root=$(cd "$(dirname "$0")/.." && pwd)

# Only what the image needs is uploaded, with the Dockerfile at the top, where Cloud Build looks for it.
context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
cp -R "$root"/{launch,pipeline,transforms,reader,records,common,setup.py,pyproject.toml,README.md,LICENSE} "$context"

# The image gets the Python, the Beam and the image libraries of the environment that you launch from.
python=$(python3 -c 'import sys; print(*sys.version_info[:2], sep=".")')
python3 - >"$context/constraints.txt" <<'END'
from importlib import metadata
for name in sorted({each.name for each in metadata.distributions()} - {"shardwright", None}):
    print(f"{name}=={metadata.version(name)}")
END
beam=$(sed -n 's/^apache.beam==//p' "$context/constraints.txt")
sed -e "s/^ARG PYTHON=.*/ARG PYTHON=$python/" -e "s/^ARG BEAM=.*/ARG BEAM=${beam:?activate the environment that has Shardwright}/" \
  "$root/launch/Dockerfile" >"$context/Dockerfile"

gcloud builds submit "$context" --project "$project" --tag "$image"
if [ -n "$template" ]; then
  gcloud dataflow flex-template build "$template" --project "$project" --image "$image" \
    --sdk-language PYTHON --metadata-file "$root/launch/metadata.json"
fi
