name: Sallyport
description: Claim a Sallyport run, give it to an agent, and submit the result.
branding: {icon: shield, color: gray-dark}

inputs:
  step:
    description: >-
      "run" does everything around the command. "start" and "finish" go before
      and after an agent that is a step of its own. "install" only builds Sallyport.
    default: run
  command:
    description: The agent, as a Bash script. It runs in the work tree, with the prompt on standard input.
    default: ""
  url:
    description: The service's public URL. The default is the variable SALLYPORT_URL.
    default: ""
  outcome:
    description: For "finish", how the agent's step ended.
    default: ${{ job.status }}

runs:
  using: composite
  steps:
    # Never a cache: an earlier job's agent could have written it.
    - if: env.SALLYPORT_BINARY == ''
      uses: actions/setup-go@44694675825211faa026b3c33043df3e48a5fa00 # v6.0.0
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false

    - if: env.SALLYPORT_BINARY == ''
      shell: bash
      run: |
        binary="$RUNNER_TEMP/sallyport-bin/sallyport"
        CGO_ENABLED=0 GOWORK=off go -C "$GITHUB_ACTION_PATH" build -trimpath -buildvcs=false -o "$binary" ./cmd/sallyport
        echo "SALLYPORT_BINARY=$binary" >> "$GITHUB_ENV"

    # With exec, no shell stays behind with the job's credentials in /proc.
    - if: inputs.step != 'install'
      shell: bash
      env:
        INPUT_STEP: ${{ inputs.step }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_URL: ${{ inputs.url }}
        INPUT_OUTCOME: ${{ inputs.outcome }}
        GITHUB_TOKEN: ${{ github.token }}
      run: |
        case "$INPUT_STEP" in
          run)
            exec "$SALLYPORT_BINARY" run --url "$INPUT_URL" -- \
              bash --noprofile --norc -eo pipefail -c "${INPUT_COMMAND:?the input command is empty}" ;;
          start)
            exec "$SALLYPORT_BINARY" run start --url "$INPUT_URL" --dir "${SALLYPORT_DIR:-$GITHUB_WORKSPACE}" ;;
          finish)
            exec "$SALLYPORT_BINARY" run finish --outcome "$INPUT_OUTCOME" ;;
          *)
            echo "::error::The input step must be run, start, finish or install."
            exit 2 ;;
        esac
