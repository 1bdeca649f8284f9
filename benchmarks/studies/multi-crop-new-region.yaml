title: The multi-crop paper's datasets, with one region left out
datasets: [plantvillage, plantdoc, ccmt, mak, nmaist, psfd-musa]
classes: [multi-crop-paper]
train_on: [all-but-one, all]
recipes: [mld, field]
targets: [cpu]  # add yours, with their devices, for the latency table
tables: [leave_one_out, latency]
