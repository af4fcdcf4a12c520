#!/usr/bin/env bash
# Builds the image with Cloud Build, and registers it as a Flex Template.
set -euo pipefail

if [ $# -ne 3 ]; then
  echo "usage: $0 PROJECT IMAGE gs://BUCKET/TEMPLATE.json" >&2
  exit 2
fi
project=$1 image=$2 template=$3
root=$(cd "$(dirname "$0")/.." && pwd)

# Only what the image needs is uploaded, with the Dockerfile at the top, where Cloud Build looks for it.
context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
cp -R "$root"/{launch,pipeline,transforms,reader,records,common,setup.py,pyproject.toml,README.md,LICENSE} "$context"

# The image gets the Python, the Beam and the image libraries of the environment that you launch from.
python=$(python3 -c 'import sys; print(*sys.version_info[:2], sep=".")')
python3 -m pip list --format=freeze --exclude shardwright >"$context/constraints.txt"
beam=$(sed -n 's/^apache.beam==//p' "$context/constraints.txt")
sed -e "s/^ARG PYTHON=.*/ARG PYTHON=$python/" -e "s/^ARG BEAM=.*/ARG BEAM=${beam:?activate the environment that has Shardwright}/" \
  "$root/launch/Dockerfile" >"$context/Dockerfile"

gcloud builds submit "$context" --project "$project" --tag "$image"
gcloud dataflow flex-template build "$template" --project "$project" --image "$image" \
  --sdk-language PYTHON --metadata-file "$root/launch/metadata.json"
