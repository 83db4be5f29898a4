"""Devices, the GPU's start-up check, and fallbacks to the CPU."""
