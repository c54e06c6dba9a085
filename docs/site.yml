# Zensical's settings for the site. Build it with scripts/docs, which adds the reference to the navigation.
site_name: Tenon
nav:
  - Start:
      - index.md
      - tutorial.md
      - installing.md
      - settings.md
      - privacy.md
  - Extract:
      - extract.md
      - schemas.md
      - values.md
      - batches.md
      - files.md
      - invoices.md
      - contracts.md
      - minutes.md
      - labelling.md
      - learn.md
      - workbench.md
      - cascade.md
  - Act and answer:
      - agent.md
      - support.md
      - ask.md
  - Check the results:
      - debugging.md
      - diagrams.md
      - runs.md
      - review.md
      - evaluate.md
      - tool-evaluation.md
  - Models and serving:
      - models.md
      - servers.md
      - serve.md
      - deploy.md
  - In other programs:
      - own-workflow.md
      - llamaindex.md
      - openai.md
      - mcp.md
      - ray.md
  - Measurements and internals:
      - accuracy.md
      - speed.md
      - parsing.md
      - engine.md

theme:
  font: false # Web fonts would come from the network.
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 2 }

extra:
  generator: false
  polyfills: [iframe-worker.js] # scripts/docs writes it. Without one of this name, the offline plugin uses a CDN.

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [source]
          options:
            allow_inspection: false
            docstring_section_style: list
            extensions: [unpack_typeddict] # Lists the keywords behind **options.
            inherited_members: true
            line_length: 84
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_overloads: false
            show_root_heading: true
            show_root_toc_entry: false
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
            filters: ["!^_", "!^model_config$"]
