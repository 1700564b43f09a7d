"""From loops to kernels for a grid of threads, and the program on the host that launches them."""
