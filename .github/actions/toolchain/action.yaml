name: Toolchain
description: Rust in the project's version and, on Linux, the micromamba that the scripts in .ci install tools with.

runs:
  using: composite
  steps:
  - shell: bash
    run: |
      version=$(sed -n 's/^rust-version = "\([0-9.]*\)".*/\1/p' Cargo.toml)
      rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
      rustup default "$version"
  - if: runner.os == 'Linux'
    uses: mamba-org/setup-micromamba@v2
    with:
      init-shell: none
