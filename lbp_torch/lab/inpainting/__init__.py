"""Training the network that finds learned inpainters' fills."""
