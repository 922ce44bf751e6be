# Copy to .github/workflows/sallyport.yml on the default branch. Set the URL
# and allowed_bots (your gatekeeper App) below, and pin OWNER/sallyport to a
# commit.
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
      - id: start
        uses: OWNER/sallyport@main
        with: {step: start}
      - id: claude
        uses: anthropics/claude-code-action@24dcd50c0568f0fc9e9211213a4fd2d9eb15c4e0
        with:
          anthropic_api_key: ${{ secrets.ANTHROPIC_API_KEY }}
          # Never leave this empty: the action would fetch a token that can write.
          github_token: ${{ env.GH_TOKEN || github.token }}
          allowed_bots: YOUR-GATEKEEPER[bot]
          prompt: Read ${{ env.SALLYPORT_PROMPT }} and follow it.
          claude_args: >-
            --add-dir "${{ env.SALLYPORT_FILES }}"
            --mcp-config "${{ env.SALLYPORT_MCP_CONFIG }}"
            --allowedTools Bash,Edit,Write,mcp__sallyport
      - if: always() && steps.start.outcome == 'success'
        uses: OWNER/sallyport@main
        with:
          step: finish
          outcome: ${{ steps.claude.outcome }}

  # An outsider's commit: keep this on a hosted runner, with no shell tool, no
  # hooks from the repository, and no cache.
  vouched:
    if: inputs.role == 'vouched'
    runs-on: ubuntu-latest
    timeout-minutes: 125
    steps:
      - id: start
        uses: OWNER/sallyport@main
        with: {step: start}
      - id: claude
        uses: anthropics/claude-code-action@24dcd50c0568f0fc9e9211213a4fd2d9eb15c4e0
        with:
          anthropic_api_key: ${{ secrets.ANTHROPIC_API_KEY }}
          # Never leave this empty: the action would fetch a token that can write.
          github_token: ${{ env.GH_TOKEN || github.token }}
          allowed_bots: YOUR-GATEKEEPER[bot]
          prompt: Read ${{ env.SALLYPORT_PROMPT }} and follow it.
          claude_args: >-
            --add-dir "${{ env.SALLYPORT_FILES }}"
            --mcp-config "${{ env.SALLYPORT_MCP_CONFIG }}" --strict-mcp-config
            --setting-sources user --tools Read,Grep,Glob,Write
            --allowedTools "Edit(/${{ env.SALLYPORT_REPORT }}),mcp__sallyport"
      - if: always() && steps.start.outcome == 'success'
        uses: OWNER/sallyport@main
        with:
          step: finish
          outcome: ${{ steps.claude.outcome }}
