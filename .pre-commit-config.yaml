# The hooks use the tools of the active environment: pip install -e ".[test,lint]"
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^modelgate/.*\.py$
        pass_filenames: false
      - id: modelgate-lint
        name: lint model policies
        entry: modelgate lint --
        language: system
        files: ^policies/.*\.yaml$
