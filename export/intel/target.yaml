description: Intel or AMD x86-64 computer
format: openvino
precisions: [int8, fp32]
# On a host of this kind, the candidates are timed and the fastest comes first.
timed_on: [x86_64, AMD64]
