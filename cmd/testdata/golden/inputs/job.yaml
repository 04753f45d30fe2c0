jobs:
  - spm: [SQ_WAVES, "TCC_MISS:device=1"]
    spm_sample_interval: 4096
    spm_sample_interval_unit: sclk_cycles
    output_file: job
    kernel_include_regex: gemm
