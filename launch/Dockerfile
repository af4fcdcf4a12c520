# One image for the Flex Template's launcher and for the workers. Build it from the root of the checkout.
FROM python:3.11-slim

COPY --from=apache/beam_python3.11_sdk:2.78.0 /opt/apache/beam /opt/apache/beam
COPY --from=gcr.io/dataflow-templates-base/python311-template-launcher-base:latest \
    /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher

COPY . /tmp/source
RUN pip install --no-cache-dir --constraint /tmp/source/constraints.txt "/tmp/source[gcp,aws,heic]" \
    && pip check \
    && install -D /tmp/source/launch/flex_main.py /template/main.py \
    && rm -r /tmp/source

WORKDIR /template
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/main.py
ENTRYPOINT ["/opt/apache/beam/boot"]
