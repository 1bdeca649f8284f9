description: Android phone
format: tflite
precisions: [int8, fp16, fp32]
fallback: fp32
heavy_above_gmacs: 2.0
