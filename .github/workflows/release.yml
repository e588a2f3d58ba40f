name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - name: Compare Cargo.toml with the tag and the repository
        run: |
          expect() { [ "$(.ci/setting "$1")" = "$2" ] || { echo "::error file=Cargo.toml::set $1 to $2"; exit 1; }; }
          expect version "${GITHUB_REF_NAME#v}"
          expect repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - run: .ci/run

  package:
    strategy:
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: '3.13'
      - run: pip install -r .ci/requirements.txt
      - run: .ci/package dist
      - name: Try the wheel
        run: |
          pip install dist/*.whl
          cargo-nvocc calc --arch 90 --registers 64 --block-size 256
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.os }}
          path: dist

  github:
    needs: [test, package]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: .ci/checksums dist
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}

  # Each registry has a job of its own, so that one that failed can be run again.
  wheels:
    needs: github
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: rm dist/*.tar.gz
      - uses: pypa/gh-action-pypi-publish@release/v1

  crates:
    needs: github
    runs-on: ubuntu-latest
    environment: release
    steps:
      - uses: actions/checkout@v6
      - run: cargo publish --locked -p nvocc-core -p nvocc-engine -p nvocc-build -p cargo-nvocc
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
