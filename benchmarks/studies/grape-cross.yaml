title: The grape paper, Table 10
paper: grape
protocol: paper
datasets: [gvlid, plantvillage, pdr2018, gldd, gldd-augmented, new-plant-diseases]
crop: grape
classes: [grape/healthy, grape/black_rot, grape/esca, grape/leaf_blight]
train_on: [each]
recipes: [grape]
models: [swin_tiny_patch4_window7_224]
targets: [cpu]  # add yours, with their devices, for the latency table
tables: [cross, overlap, latency]
