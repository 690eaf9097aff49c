# Everything that driftback and its tests need, from conda-forge: micromamba create -f environment.yml
name: driftback
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc >=16
  - gxx >=16
  - cmake >=4.4
  - make
  - pkg-config
  - openmpi  # or mpich
  - kokkos >=4.6 h*  # its build for CPUs
  - hdf5 >=1.10
  - petsc >=3.18 real_*
  - eigen
  - fmt >=9
  - nlohmann_json
  - tomlplusplus
  - cli11
  - xxhash >=0.8
  - zlib
  # For the tests:
  - gtest
  - gmock
  - rapidcheck
  - lemon
  - python >=3.11,<3.15  # h5py has no wheels for a later one yet
  - pip
