title: The grape paper, Table 13
paper: grape
protocol: paper
task: detect
datasets: [ldd, grape-mildew]
crop: grape
classes: [grape/downy_mildew, grape/powdery_mildew]
train_on: [each]
recipes: [grape]
models: [yolo26s]
targets: [cpu]  # add yours, with their devices, for the latency table
tables: [cross, latency]
