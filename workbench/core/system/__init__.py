"""Operating system services: threads, processes, paths, caches and resource limits."""
