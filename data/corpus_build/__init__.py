"""The steps of build_corpus.py: read the catalogue, compile each kernel, write the manifest."""
