# Everything that builds and tests Harker, without root. `./run` uses it where it cannot use apt.
name: harker
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - ccache
  - cmake >=3.22
  - ninja
  - pkg-config
  - bzip2
  - cli11
  - cpp-httplib
  - cppzmq
  - eigen
  - fftw
  - fmt
  - gemmi >=0.7
  - hdf5
  - libcbor
  - libhwy
  - libtiff
  - lz4-c
  - nlohmann_json
  - opencl-headers
  - openmpi
  - tbb-devel
  - zeromq
  - zlib
  - libdeflate
  - zstd
  - gtest
  - python
  - pip
