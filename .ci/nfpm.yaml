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
contents:
  - src: bin/rocspm
    dst: /usr/bin/rocspm
  - src: lib
    dst: /usr/lib
    type: tree
  - src: share
    dst: /usr/share
    type: tree
