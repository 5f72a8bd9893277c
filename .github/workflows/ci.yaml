name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
    - uses: actions/checkout@v4
      with:
        # The test of an upgrade builds an earlier commit.
        fetch-depth: 0
        persist-credentials: false
    - uses: ./.github/actions/toolchain
    - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run

  oldest-kubernetes:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
    - uses: actions/checkout@v4
      with:
        persist-credentials: false
    - uses: ./.github/actions/toolchain
    - run: SANDBOX_KUBERNETES=1.30 cargo test --locked --workspace --test e2e

  advisories:
    runs-on: ubuntu-24.04
    steps:
    - uses: actions/checkout@v4
      with:
        persist-credentials: false
    - uses: ./.github/actions/toolchain
    - run: PATH=$(.ci/tools cargo-deny) cargo deny --locked check advisories

  platforms:
    runs-on: ubuntu-24.04
    steps:
    - uses: actions/checkout@v4
      with:
        persist-credentials: false
    - uses: ./.github/actions/toolchain
    - run: .ci/check-platforms
