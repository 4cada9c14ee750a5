site_name: polyergm
site_description: Prove whether a network model's MLE exists, and fit what can be fitted.
# It adds the README and the reference, and orders the pages as the README lists them.
hooks: [scripts/manual.py]
watch: [README.md, polyergm]
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 3
extra_css: [manual.css]
validation:
  anchors: warn
  omitted_files: ignore
  unrecognized_links: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            filters: ["!^_"]
            heading_level: 3
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            merge_init_into_class: true
