version: "2"
linters:
  default: standard
  enable: [misspell, unconvert, nolintlint]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
