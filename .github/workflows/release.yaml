# A tag such as v0.2.0 pushes the image and drafts a release.
# It needs the variable IMAGE_REPOSITORY, and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  cargo-install:
    runs-on: ubuntu-24.04
    steps:
    - uses: actions/checkout@v4
      with:
        fetch-depth: 0
        persist-credentials: false
    - uses: ./.github/actions/toolchain
    - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/check-cargo-install

  programs:
    strategy:
      matrix:
        # The plugin needs a glibc at least as new as its builder's, so Linux is the older release.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
    - uses: actions/checkout@v4
      with:
        persist-credentials: false
    - uses: ./.github/actions/toolchain
    # In a tar file, since an artifact loses the modes of its files.
    - run: .ci/build-programs programs && tar -cf programs.tar programs
    - uses: actions/upload-artifact@v4
      with:
        name: ${{ matrix.runner }}
        path: programs.tar

  publish:
    needs: [ci, cargo-install, programs]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      IMAGE: ${{ vars.IMAGE_REPOSITORY }}
    steps:
    - uses: actions/checkout@v4
      with:
        persist-credentials: false
    - uses: ./.github/actions/toolchain
    - uses: actions/download-artifact@v4
      with:
        path: artifacts
    - name: Build the release
      run: |
        for archive in artifacts/*/programs.tar; do tar -xf "$archive"; done
        .ci/release --image "$IMAGE" --programs programs \
          --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" dist
    - name: Push the image
      env:
        REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
        REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      # If the tag is not the version in Cargo.toml, there is no such archive.
      run: |
        version=${GITHUB_REF_NAME#v}
        skopeo login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
        skopeo copy --all --preserve-digests "oci-archive:dist/kube-operations-$version.oci.tar" "docker://$IMAGE:$version"
    - name: Draft the release
      env:
        GH_TOKEN: ${{ github.token }}
      run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
