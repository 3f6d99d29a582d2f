- id: skel-lint
  name: skel lint
  description: Check Kubernetes traces and SKEL scripts.
  entry: skel lint
  language: python
  # No `types: [text]` here: traces are binary.
  files: (?i)\.(skel|(sktrace|trace|msgpack|mp)(\.gz)?)$
  require_serial: true

- id: skel-fmt
  name: skel fmt
  description: Lay out SKEL scripts.
  entry: skel fmt
  language: python
  files: (?i)\.skel$
  require_serial: true
