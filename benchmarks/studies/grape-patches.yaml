title: The grape paper, Table 11
paper: grape
protocol: paper
task: patches
datasets: [hermos]
crop: grape
recipes: [grape]
models:
  - resnet18
  - resnet50
  - efficientnet_b0
  - efficientnet_b3
  - mobilenetv3_large_100
  - convnext_tiny.fb_in1k
  - vit_small_patch16_224
  - swin_tiny_patch4_window7_224
  - deit_small_patch16_224
  - mobilevit_s
targets: [cpu]  # add yours, with their devices, for the latency table
tables: [datasets, within, per_class, latency]
