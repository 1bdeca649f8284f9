description: Raspberry Pi 4 or 5 with a 64-bit system
format: tflite
precisions: [int8, fp32]
heavy_above_gmacs: 2.0
