# From the repository's root: docker build -f deploy/Dockerfile -t tenon .
FROM python:3.11-slim-bookworm

# The CPU build of torch. For NVIDIA GPUs: --build-arg TORCH_INDEX=https://pypi.org/simple
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --index-url "$TORCH_INDEX" torch==2.13.0

WORKDIR /source
COPY pyproject.toml constraints.txt README.md models.yaml ./
COPY prompts prompts
COPY schemas schemas
COPY workflows workflows
RUN pip install --no-cache-dir --constraint constraints.txt ".[mcp,postgres]" \
    && useradd --create-home --uid 1000 tenon && install -d -o tenon /data

USER tenon
WORKDIR /data
ENV TENON_HOME=/data HF_HOME=/data/models
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30m \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/health', timeout=5)"]
ENTRYPOINT ["python", "-m", "workflows.serve"]
CMD ["--host", "0.0.0.0"]
