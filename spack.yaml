# What driftback needs, from Spack, with GCC 16 as its compiler: spack env activate . && spack install
# Spack has no RapidCheck, so add one to CMAKE_PREFIX_PATH for the tests, or pass -DBUILD_TESTING=OFF.
spack:
  specs:
    - "cmake@4.4:"
    - gmake
    - pkgconf
    - mpi
    - "kokkos@4.6: +openmp"
    - "hdf5@1.10:2 +hl"
    - "petsc@3.18:3.26 +mpi +double ~complex"
    - eigen
    - "fmt@9:12"
    - nlohmann-json
    - tomlplusplus
    - cli11
    - "xxhash@0.8:"
    - zlib-api
    # For the tests:
    - googletest +gmock
    - lemon
    - "python@3.11:"
  concretizer:
    unify: true
  view: true
