version: 2
project_name: sallyport

builds:
  - main: ./cmd/sallyport
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README.md
      - CONTRIBUTING.md
      - SECURITY.md
      - docs/*.md
      - docs/*.png
      - examples/sallyport.yml
      - examples/report.schema.json
      - examples/prompts
      - examples/workflows

checksum:
  name_template: checksums.txt

release:
  draft: true
