name: Set up Verbena
description: Puts `verbena` on the path, so that RDMA programs can be tested with no hardware
branding: {icon: cpu, color: purple}

inputs:
  archive:
    description: The path of an archive that scripts/package made. Without one, Verbena is built once and cached.
    default: ''

runs:
  using: composite
  steps:
    - id: sources
      if: inputs.archive == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        sum=$(find CMake* cmake include packaging scenarios scripts src -type f -print0 | sort -z | xargs -0 cat /etc/os-release | sha256sum)
        echo "key=verbena-$RUNNER_ARCH-${sum%% *}" >>"$GITHUB_OUTPUT"

    - id: cache
      if: inputs.archive == ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/verbena
        key: ${{ steps.sources.outputs.key }}

    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
      run: |
        if [[ -z $ARCHIVE ]]; then
          "$GITHUB_ACTION_PATH/scripts/package"
          ARCHIVE=$(echo "$GITHUB_ACTION_PATH"/build/verbena-*.tar.gz)
        fi
        mkdir -p "$RUNNER_TEMP/verbena"
        tar -xzf "$ARCHIVE" -C "$RUNNER_TEMP/verbena" --strip-components 1

    - shell: bash
      run: |
        echo "$RUNNER_TEMP/verbena/bin" >>"$GITHUB_PATH"
        "$RUNNER_TEMP/verbena/bin/verbena" doctor
