# conda env create -f environment.yml && conda activate lgei && make reproduce
# The libraries are those of pyproject.toml with its `study` extra. make adds lgei itself.
name: lgei
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - make
  - annotated-types
  - filelock
  - ipywidgets
  - jinja2
  - joblib>=1.5
  - jupyterlab
  - lazy_loader
  - matplotlib-base>=3.11
  - natsort
  - nbval
  - numba
  - numpy
  - pandas
  - papermill
  - pillow
  - plyfile
  - pooch
  - py-opencv
  - pydantic
  - pyyaml
  - rich
  - scikit-learn
  - scipy
  - typer
  - pip
  # These, or what they need, had no conda-forge build for this Python.
  - pip:
      - isal
      - keras>=3
      - laspy[lazrs]
      - mcap
      - motmetrics
      - pypcd4
      - rosbags<0.12,>=0.11.11
      - tensorflow
