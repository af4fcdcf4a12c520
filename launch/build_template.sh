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
cp -R "$root"/{launch,pipeline,transforms,reader,records,setup.py,pyproject.toml,constraints.txt,README.md,LICENSE} "$context"
cp "$root/launch/Dockerfile" "$context"

gcloud builds submit "$context" --project "$project" --tag "$image"
gcloud dataflow flex-template build "$template" --project "$project" --image "$image" \
  --sdk-language PYTHON --metadata-file "$root/launch/metadata.json"
