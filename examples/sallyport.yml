# Sallyport's settings for one repository. Save this as .github/sallyport.yml on
# the default branch. Every value here is the default, so keep only what you change.
# Check it with: sallyport config check .github/sallyport.yml

# enforce, or observe: decide and audit, but post and start nothing.
mode: enforce

# The file in .github/workflows that runs the agent.
workflow: sallyport.yml

# What starts an agent, and as what: reviewer, implementer or delivery.
# Your list replaces this one. A name that starts with @ needs quotes.
commands:
  /blis-pr-review: reviewer
  "@claude": implementer
  /approve-issue-for-pr-delivery: delivery

# Bots whose pull requests, pushes and comments an agent may read, besides
# github-actions[bot], claude[bot] and Sallyport's own. No bot can start a run.
# For example: ["dependabot[bot]"]
trusted_bots: []

# Let a writer have one commit of an outsider's pull request reviewed, by
# commenting "/sallyport vouch" and the commit's full SHA.
vouching: false

limits:
  # Runs that may start in an hour.
  repository_per_hour: 300
  person_per_hour: 100
  # How long the workflow has to claim a run, and then to report.
  claim: 30m
  run: 120m

review:
  # Review each trusted pull request without being asked.
  automatic: false
  # A review is clean only if it covers all of these. For example: [security, tests]
  perspectives: []
  # Severities and words that block, besides CRITICAL, IMPORTANT and FLAW_FOUND.
  # For example: [HIGH, BLOCKER, CANNOT_ANSWER]
  blocking_words: []
  exempt:
    # No review is needed if every changed file matches. Workflows, this file and
    # agents' instructions never match. For example: ["docs/**", "**/*.md"]
    paths: []
    # Nor for pull requests from these accounts. For example: ["dependabot[bot]"]
    authors: []

delivery:
  # Rounds of correction before a person has to step in.
  max_rounds: 3
  # Checks that must be present and pass, besides those that the branch requires.
  required_checks: []
  # The checks, if any, whose results are the QA verdict and the plan gate.
  qa_check: ""
  plan_check: ""
  # How long to wait for the checks on a commit.
  wait: 180m
