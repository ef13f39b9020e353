- id: modelgate-lint
  name: lint model policies
  description: Checks modelgate policies without reading their data.
  entry: modelgate lint --
  language: python
  files: \.gate\.ya?ml$
  require_serial: true
