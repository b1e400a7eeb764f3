# One image for Ray's nodes, the server and MLflow. Build it from the repository's root:
#
#     docker build -f infra/Dockerfile -t backmodel:cpu .
#     docker build -f infra/Dockerfile -t backmodel:cuda --build-arg DEVICE=cuda .

ARG DEVICE=cpu

FROM python:3.11-slim-bookworm AS cpu
ENV UV_TORCH_BACKEND=cpu

# PyTorch's default build brings the CUDA libraries, and the host supplies the driver.
FROM python:3.11-slim-bookworm AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM ${DEVICE}

# KubeRay's health probes call wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv

# Dependencies first, so that a change to the code does not download them again.
WORKDIR /app
COPY pyproject.toml constraints.txt LICENSE ./
RUN uv pip install --system --no-cache -c constraints.txt -r pyproject.toml --extra cluster
COPY backmodel backmodel
COPY infra infra
COPY serving serving
COPY sweeps sweeps
RUN uv pip install --system --no-cache --no-deps --editable .

RUN useradd --create-home --uid 1000 ray && install -d -o ray /state
USER 1000

# `ray job stop` would kill a sweep after 3 s, before it has closed its MLflow runs.
ENV RAY_JOB_STOP_WAIT_TIME_S=30

# Without this file, Ray asks cloud metadata addresses where it runs.
RUN echo '{}' > /home/ray/ray_bootstrap_config.yaml
ENV BACKMODEL_HOME=/state \
    HF_HOME=/state/huggingface \
    HF_HUB_DISABLE_TELEMETRY=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=""

CMD ["backmodel", "--help"]
