title: The multi-crop paper, Table III(b), on PlantDoc alone
paper: multi-crop
protocol: paper
datasets: [plantdoc]
recipes: [mld]
heads: [flat, hilead]
folds: 5
tables: [regions]
