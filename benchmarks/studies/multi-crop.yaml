title: The multi-crop paper, Tables I to IV
paper: multi-crop
protocol: paper
datasets: [plantvillage, plantdoc, ccmt, mak, nmaist, psfd-musa]
classes: [multi-crop-paper]
train_on: [plantvillage, plantdoc, all]
recipes: [mld]
heads: [flat, hilead]
folds: 5
targets: [cpu]  # add yours, with their devices, for the latency table
tables: [datasets, crop_coverage, overlap, regions, per_crop, latency]
