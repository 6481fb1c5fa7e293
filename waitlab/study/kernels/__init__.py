"""Which kernels a study is of: files and libraries, their manifests, and the corpus that they make."""
