description: Raspberry Pi 4 or 5 with a 64-bit system
format: tflite
precisions: [int8, fp16, fp32]
fallback: fp32
heavy_above_gmacs: 2.0
board: Raspberry Pi
shared_kit: _linux
python:
  versions: ["3.11", "3.13"]  # Raspberry Pi OS Bookworm and Trixie
  glibc_minor: 36
  architecture: aarch64
