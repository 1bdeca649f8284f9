title: The grape paper, Tables 1, 2, 5, 7, 8 and 9
paper: grape
protocol: paper
datasets:
  [gvlid, ngld, plantvillage, pdr2018, gldd, gldd-augmented, glhcd, new-plant-diseases, gl-portugal]
crop: grape
classes: [grape]
train_on: [each]
test_on: own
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
tables: [datasets, class_coverage, models, within, per_class, overlap, latency]
