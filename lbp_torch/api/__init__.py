"""The public calls. The command line is a thin layer over them."""
