# Copy to .github/workflows/sallyport.yml on the default branch. Set the URL
# below, and pin OWNER/sallyport to a commit.
name: Sallyport
# Sallyport knows its runs by the id in this name.
run-name: Sallyport ${{ inputs.role }} ${{ inputs.run }}

on:
  workflow_dispatch:
    inputs:
      run: {description: The run's id, required: true}
      role: {description: The run's role, required: true}

permissions:
  contents: read
  id-token: write

env:
  SALLYPORT_URL: https://sallyport.example.com

jobs:
  agent:
    if: inputs.role == 'reviewer' || inputs.role == 'implementer'
    runs-on: ubuntu-latest
    timeout-minutes: 125
    steps:
      - run: npm install --global @anthropic-ai/claude-code@2.1.240
      - uses: OWNER/sallyport@main
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          # Any agent will do. The prompt is on its standard input.
          command: >-
            claude --print --add-dir "$SALLYPORT_FILES"
            --mcp-config "$SALLYPORT_MCP_CONFIG"
            --allowedTools Bash,Edit,Write,mcp__sallyport

  # An outsider's commit: keep this on a hosted runner, with no shell tool, no
  # hooks from the repository, and no cache.
  vouched:
    if: inputs.role == 'vouched'
    runs-on: ubuntu-latest
    timeout-minutes: 125
    steps:
      - run: npm install --global @anthropic-ai/claude-code@2.1.240
      - uses: OWNER/sallyport@main
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          command: >-
            claude --print --add-dir "$SALLYPORT_FILES"
            --mcp-config "$SALLYPORT_MCP_CONFIG" --strict-mcp-config
            --setting-sources user --tools Read,Grep,Glob,Write
            --allowedTools "Edit(/$SALLYPORT_REPORT),mcp__sallyport"
