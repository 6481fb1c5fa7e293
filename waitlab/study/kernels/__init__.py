"""The kernels of a study: files and libraries, their manifests, and the corpus that they make."""
