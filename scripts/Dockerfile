# For a GPU server with the NVIDIA Container Toolkit. PyTorch's wheels bring their own CUDA libraries.
FROM python:3.12-slim
# Triton needs a C compiler; without one, the GPU runs plain tensor code.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -r /var/lib/apt/lists
COPY pyproject.toml README.md LICENSE /source/
COPY lbp_torch /source/lbp_torch
RUN pip install --no-cache-dir '/source[ray]' && rm -r /source
ENTRYPOINT ["lbp-torch"]
