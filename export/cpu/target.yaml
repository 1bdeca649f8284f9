description: Any computer like the one that exports
format: onnx
precisions: [int8, fp32]
timed_on: [x86_64, AMD64, aarch64, arm64]
