"""Draws the README's table of models as a plot of accuracy against time.

python benchmarks/starter_plot.py README.md docs/tradeoff.png
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

lines = Path(sys.argv[1]).read_text().partition("\n| Model |")[2].partition("\n\n")[0].splitlines()
rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines[2:]]

figure = Figure(figsize=(8, 3.8), layout="constrained")
panels = figure.subplots(1, 2, sharex=True, sharey=True)
titles = "PlantDoc's test photos", "Three new farms, after adapt"
for column, (panel, title) in enumerate(zip(panels, titles, strict=True), start=1):
    for row in rows:
        panel.plot(float(row[3]), float(row[column]), "o", markersize=8, label=row[0])
    panel.set(title=title, xscale="log", xlabel="720p frame to answer, ms")
    panel.xaxis.set_major_formatter(ScalarFormatter())
    panel.grid(alpha=0.3)
panels[0].set_ylabel("Macro-F1, %")
figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(rows))
figure.savefig(sys.argv[2], dpi=130)
