# One image for the Flex Template's launcher and for the workers. build_template.sh builds it.
# Workers need the launcher's minor version of Python and its exact version of Beam. That script sets both.
ARG PYTHON=3.11
ARG BEAM=2.78.0

FROM apache/beam_python${PYTHON}_sdk:${BEAM} AS beam
FROM python:${PYTHON}-slim
ARG BEAM

COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY --from=gcr.io/dataflow-templates-base/python311-template-launcher-base:latest \
    /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher

COPY . /tmp/source
RUN sed -i '/^apache.beam==/d' /tmp/source/constraints.txt \
    && pip install --no-cache-dir --constraint /tmp/source/constraints.txt "apache-beam==${BEAM}" \
        "/tmp/source[gcp,aws,heic,science]" \
    && pip check \
    && install -D /tmp/source/launch/flex_main.py /template/main.py \
    && rm -r /tmp/source

WORKDIR /template
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/main.py
ENTRYPOINT ["/opt/apache/beam/boot"]
