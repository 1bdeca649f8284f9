site_name: leafedge
site_description: Crop-disease models for edge devices
site_dir: build/site
strict: true
use_directory_urls: false # so that the pages also open from a folder

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2

markdown_extensions:
  - mkdocs-click

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

nav:
  - index.md
  - tutorial.md
  - trust.md
  - status.md
  - "Guides: get answers":
      - starter-model.md
      - predicting.md
      - leaves.md
  - "Guides: learn your farm":
      - review.md
      - adapting.md
  - "Guides: make a model":
      - data.md
      - audit.md
      - training.md
      - detectors.md
      - importing.md
  - "Guides: put it on a device":
      - exporting.md
      - targets.md
      - deploying.md
      - browser.md
      - android.md
      - serving.md
  - "Guides: scout a field":
      - camera.md
      - tractor.md
      - survey.md
      - advice.md
  - "Guides: compare models":
      - benchmarking.md
      - report.md
      - studies.md
  - Reference:
      - glossary.md
      - commands.md
      - python.md
      - data-formats.md
      - datasets.md
      - formats.md
      - results.md
      - speed.md
      - architecture.md
