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
    description: The CUDA version to install, `auto` for the oldest that works on the runner, or `none` to use the runner's.
    default: auto
  libraries:
    description: NVIDIA's libraries to add to that toolkit, such as `cublas,curand`. NVRTC is always there.
    default: ''
  working-directory:
    description: Where to run.
    default: .

runs:
  using: composite
  steps:
    # hashFiles cannot see outside the workspace, which is where an action lives.
    # The caches take their folder from the shell. In a container job `runner.temp` is the host's, and the runner
    # translates only the start of an input.
    - id: keys
      shell: bash
      env:
        TOOLS: ${{ runner.arch }} ${{ inputs.toolkit }} ${{ inputs.libraries }}
        JOB: ${{ github.workflow }} ${{ github.job }} ${{ toJSON(matrix) }} ${{ toJSON(inputs) }}
      run: |
        digest() { sha256sum <<< "$*" | cut -c 1-32; }
        # What works on one container's system need not work on another's.
        system=$(cat /etc/os-release || true)
        echo "tools=$(digest "$("$GITHUB_ACTION_PATH/.ci/setting" sources)" "$system" "$TOOLS")" >> "$GITHUB_OUTPUT"
        echo "job=$(digest "$JOB" "$TOOLS")" >> "$GITHUB_OUTPUT"
        echo "folder=$RUNNER_TEMP/nvocc" >> "$GITHUB_OUTPUT"
        echo "NVOCC_CACHE_DIR=$RUNNER_TEMP/nvocc/cache" >> "$GITHUB_ENV"
        echo "$RUNNER_TEMP/nvocc/tool/bin" >> "$GITHUB_PATH"

    # Saved before the check, because a failed job saves nothing afterwards.
    - id: tools
      uses: actions/cache/restore@v5
      with:
        key: nvocc-tools-${{ steps.keys.outputs.tools }}
        path: |
          ${{ steps.keys.outputs.folder }}/tool
          ${{ steps.keys.outputs.folder }}/cache/toolkits

    - shell: bash
      env:
        TOOLKIT: ${{ inputs.toolkit }}
        LIBRARIES_TO_ADD: ${{ inputs.libraries }}
      run: |
        if [ ! -x "$RUNNER_TEMP/nvocc/tool/bin/cargo-nvocc" ]; then
          "$GITHUB_ACTION_PATH/.github/action/install" "$RUNNER_TEMP/nvocc/tool"
        fi
        if [ "$TOOLKIT" != none ]; then
          version=${TOOLKIT#auto}
          nvcc=$(cargo-nvocc toolkit install "--with=nvrtc${LIBRARIES_TO_ADD:+,$LIBRARIES_TO_ADD}" -- ${version:+"$version"})
          echo "NVCC=$nvcc" >> "$GITHUB_ENV"
        fi

    - if: steps.tools.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        key: ${{ steps.tools.outputs.cache-primary-key }}
        path: |
          ${{ steps.keys.outputs.folder }}/tool
          ${{ steps.keys.outputs.folder }}/cache/toolkits

    - uses: actions/cache@v5
      with:
        key: nvocc-results-${{ steps.keys.outputs.job }}-${{ github.sha }}
        restore-keys: nvocc-results-${{ steps.keys.outputs.job }}-
        path: ${{ steps.keys.outputs.folder }}/cache/entries

    - if: inputs.args != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
      run: '"$GITHUB_ACTION_PATH/.github/action/check" "$ARGS"'
