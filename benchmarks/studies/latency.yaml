title: Latency against accuracy
datasets: [ibean]
models:
  - {model: resnet18, size: 112}
  - {model: resnet18, size: 176}
  - {model: resnet50, size: 128}
  - {name: dinov2-s 112px, size: 112}
settings: {views: []}
targets: [cpu, intel, rpi]
precisions: [fp32, int8]
tables: [latency, models]
