# Adds to Tenon's own models.yaml. TENON_MODEL=vllm chooses the server of the "vllm" profile.
version: 1
models:
  vllm:
    source: http://vllm:8000/v1
    model: served
