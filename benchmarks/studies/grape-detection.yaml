title: The grape paper, Tables 3, 4, 6 and 12
paper: grape
protocol: paper
task: detect
datasets: [grape-mildew, ldd, fd-confounders]
crop: grape
train_on: [each]
test_on: own
recipes: [grape]
models: [yolov8n, yolo11n, yolo26n, yolo26s, rfdetr-nano]
targets: [cpu]  # add yours, with their devices, for the latency table
tables: [datasets, class_coverage, models, within, latency]
