name: release
on:
  push:
    tags: ["v*"]
  # Builds and tries the binaries, and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {runner: macos-15, target: aarch64-apple-darwin}
          - {runner: macos-15-intel, target: x86_64-apple-darwin}
          - {runner: windows-2025, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the C compiler for musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC=musl-gcc" >> "$GITHUB_ENV"
      - name: Build
        run: |
          rustup toolchain install stable --profile minimal --target "$TARGET"
          cargo +stable build --release --locked --package towline --target "$TARGET"
      - name: Try the binary
        run: |
          towline="$PWD/target/$TARGET/release/towline"
          if [ "$GITHUB_REF_TYPE" = tag ]; then test "$("$towline" --version)" = "towline ${GITHUB_REF_NAME#v}"; fi
          cd "$(mktemp -d)"
          "$towline" init
          "$towline" render
      - name: Pack
        run: |
          mkdir dist stage
          cp README.md LICENSE-APACHE LICENSE-MIT stage/
          cd stage
          if [ "$RUNNER_OS" = Windows ]; then
            cp "../target/$TARGET/release/towline.exe" .
            7z a "../dist/towline-$TARGET.zip" ./*
          else
            cp "../target/$TARGET/release/towline" .
            ./towline man man1
            tar -czf "../dist/towline-$TARGET.tar.gz" -- *
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum towline-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes towline-* SHA256SUMS
