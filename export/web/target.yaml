description: Any phone's browser
format: onnx
precisions: [int8, fp16, fp32]
fallback: fp32
heavy_above_gmacs: 1.0
is_site: true
