name: cargo-nvocc
description: Hold CUDA kernels to register, spill and occupancy budgets, on a Linux runner without a GPU
branding:
  icon: cpu
  color: green

inputs:
  args:
    description: Arguments of `cargo nvocc`. Quotes group words, and nothing is expanded. Empty only installs.
    default: check
  toolkit:
    description: The CUDA version to install, or `none` to use the runner's.
    default: 13.0.2
  working-directory:
    description: Where to run.
    default: .

runs:
  using: composite
  steps:
    # hashFiles cannot see outside the workspace, which is where an action lives.
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find Cargo.toml Cargo.lock src build-support -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        echo "digest=${digest:0:32}-${ImageOS:-linux}" >> "$GITHUB_OUTPUT"
        echo "NVOCC_CACHE_DIR=$RUNNER_TEMP/nvocc/cache" >> "$GITHUB_ENV"
        echo "$RUNNER_TEMP/nvocc/tool/bin" >> "$GITHUB_PATH"

    # Saved before the check, because a failed job saves nothing afterwards.
    - id: tools
      uses: actions/cache/restore@v4
      with:
        key: nvocc-tools-${{ runner.arch }}-${{ steps.source.outputs.digest }}-${{ inputs.toolkit }}
        path: |
          ${{ runner.temp }}/nvocc/tool
          ${{ runner.temp }}/nvocc/cache/toolkits

    - shell: bash
      env:
        TOOLKIT: ${{ inputs.toolkit }}
      run: |
        if [ ! -x "$RUNNER_TEMP/nvocc/tool/bin/cargo-nvocc" ]; then
          cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/nvocc/tool" --target-dir "$RUNNER_TEMP/nvocc/target"
        fi
        if [ "$TOOLKIT" != none ]; then
          nvcc=$(cargo-nvocc toolkit install -- "$TOOLKIT")
          echo "NVCC=$nvcc" >> "$GITHUB_ENV"
        fi

    - if: steps.tools.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.tools.outputs.cache-primary-key }}
        path: |
          ${{ runner.temp }}/nvocc/tool
          ${{ runner.temp }}/nvocc/cache/toolkits

    - uses: actions/cache@v4
      with:
        key: nvocc-results-${{ runner.arch }}-${{ github.job }}-${{ github.sha }}
        restore-keys: nvocc-results-${{ runner.arch }}-${{ github.job }}-
        path: ${{ runner.temp }}/nvocc/cache/entries

    - if: inputs.args != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
      # xargs splits at spaces and honours quotes, but runs and expands nothing.
      run: |
        xargs -r printf '%s\0' <<< "$ARGS" > "$RUNNER_TEMP/nvocc/args"
        mapfile -d '' -t args < "$RUNNER_TEMP/nvocc/args"
        cargo-nvocc --format human=- --format github=- "${args[@]}"
