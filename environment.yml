# From a clone:  conda env create -f environment.yml && conda activate waitlab && waitlab lab
name: waitlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - clang=22
  - llvm-tools=22
  - cloudpickle>=3
  - graphviz
  - ipywidgets>=8.1
  - jupyterlab>=4.2
  - loky>=3.5
  - matplotlib-base>=3.9
  - networkx>=3.3
  - numpy>=2
  - pandas>=2.2
  - platformdirs>=4
  - pytest
  - python-graphviz>=0.20
  - pyyaml>=6
  - tqdm>=4.66
  - zstandard>=0.22
  - pip
  - pip:
      - --editable .
