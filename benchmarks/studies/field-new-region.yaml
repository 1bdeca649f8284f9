title: The field recipe somewhere new
datasets: [plantvillage, plantdoc, ibean]
train_on: [each, all-but-one, all]
tables: [leave_one_out, cross, overlap]
