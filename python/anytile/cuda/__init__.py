"""NVIDIA's GPUs, and AMD's, which share the route through Triton's own back ends."""
