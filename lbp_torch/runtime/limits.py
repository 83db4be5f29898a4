"""How much one GPU is given to do. Imports nothing, so that the command line can use it."""

WORKERS_PER_GPU = 16
GPU_BYTES_PER_WORKER = 3 * 2**30
# Per GPU; its other workers decode on the CPU. An H100 has seven engines.
NVDEC_STREAMS = 8
