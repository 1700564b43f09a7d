"""The parts of NumPy that it imports only on demand. So do we."""
