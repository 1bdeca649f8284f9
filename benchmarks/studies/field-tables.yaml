title: The field recipe in the multi-crop paper's tables
paper: multi-crop
protocol: paper
datasets: [plantvillage, plantdoc, ibean]
classes: [multi-crop-paper]
train_on: [plantvillage, plantdoc, all]
heads: [flat, hilead]
folds: 5
tables: [datasets, crop_coverage, regions, per_crop]
