# Read by .ci/package, which sets these variables and runs nfpm in the tree to be packed.
name: rocspm
arch: ${GOARCH}
version: ${VERSION}
version_schema: none
section: devel
priority: optional
maintainer: The rocspm project
description: |
  streaming hardware counter profiler for AMD Instinct GPUs
  Records the streaming performance monitor (SPM) of a GPU around an
  application, and writes Parquet, Arrow and reports. Recording needs the ROCm
  runtime; everything else, and the simulated GPU, works without it.
depends:
  - libc6
# The library that names kernels is compiled on first use.
recommends:
  - gcc | c-compiler
  - libc6-dev
contents:
  - src: bin/rocspm
    dst: /usr/bin/rocspm
  - src: share
    dst: /usr/share
    type: tree
