# From the repository's root:
#   docker build -f deploy/Dockerfile --target cpu -t modstream:0.1.0-cpu .
#   docker build -f deploy/Dockerfile --target cuda -t modstream:0.1.0-cuda .

ARG PYTHON=3.14

# The full image has a compiler, which pycld2 needs.
FROM python:${PYTHON} AS source
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/modstream
WORKDIR /source
COPY . .

FROM source AS build-cpu
RUN /opt/modstream/bin/pip install --constraint constraints.txt '.[s3]'

FROM source AS build-cuda
RUN /opt/modstream/bin/pip install --constraint constraints.txt '.[s3,torch]'

# It writes only to /tmp and to the volumes under /data, so the rest can be mounted read-only.
FROM python:${PYTHON}-slim AS base
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp modstream \
    && install --directory --owner modstream --group modstream /data/store /data/review
ENV PATH=/opt/modstream/bin:$PATH \
    PYTHONDONTWRITEBYTECODE=1 \
    MODSTREAM_HTTP_HOST=0.0.0.0 \
    MODSTREAM_MODEL_STORE=/data/store \
    MODSTREAM_REVIEW_DIR=/data/review
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["modstream"]
CMD ["worker"]

# For GPU workers, and for the trainer with or without a GPU. Torch's wheels bring CUDA's libraries,
# and NVIDIA's container runtime brings the driver.
FROM base AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-cuda /opt/modstream /opt/modstream

# Last, so that it is the default.
FROM base AS cpu
COPY --from=build-cpu /opt/modstream /opt/modstream
