# For a GPU server with the NVIDIA Container Toolkit. PyTorch's wheels bring their own CUDA libraries.
FROM python:3.12-slim
# The toolkit's default lacks "video", which mounts the library that NVDEC needs.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
# Triton needs a C compiler and Python's headers; without them, the GPU runs plain tensor code.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -r /var/lib/apt/lists
# This base image has the headers. One with the distribution's Python needs python3-dev.
RUN test -f "$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h"
COPY pyproject.toml README.md LICENSE /source/
COPY lbp_torch /source/lbp_torch
RUN pip install --no-cache-dir '/source[ray]' && rm -r /source
ENTRYPOINT ["lbp-torch"]
