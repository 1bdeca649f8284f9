"""Latency against accuracy, with each device's Pareto front."""

from html import escape
from itertools import cycle

from plotly import graph_objects as go

from leafedge.formats.result import Estimate
from leafedge.report.comparison import Comparison, Entry, pareto_front

# Okabe and Ito's colours, which hold without colour vision; the shapes differ too.
_STYLES = [
    ("#0072B2", "circle"),
    ("#D55E00", "square"),
    ("#009E73", "diamond"),
    ("#CC79A7", "triangle-up"),
    ("#000000", "cross"),
]
WORST = "worst region"


def tradeoff_plot(comparison: Comparison) -> go.Figure:
    """One view for the worst region and one for each, behind a menu."""
    views = [None] * (len(comparison.common_regions) > 1) + list(comparison.photos)
    devices = sorted({entry.device for entry in comparison.scored})
    figure, view_of_trace = go.Figure(), []
    for view in views:
        for device, (colour, symbol) in zip(devices, cycle(_STYLES)):
            points = [
                (entry, entry.scores[view or comparison.worst_region(entry)]["macro_f1"])
                for entry in comparison.scored
                if entry.device == device and (view is None or view in entry.scores)
            ]
            for trace in _traces(points, device, colour, symbol):
                figure.add_trace(trace.update(visible=view == views[0]))
                view_of_trace.append(view)
    buttons = [
        {
            "label": escape(view or WORST, quote=False),
            "method": "restyle",
            "args": [{"visible": [each == view for each in view_of_trace]}],
        }
        for view in views
    ]
    slowest = max(entry.latency(90) for entry in comparison.scored)
    return figure.update_layout(
        template="simple_white",
        height=460,
        font={"family": "system-ui, sans-serif", "size": 14},
        margin={"l": 55, "r": 10, "t": 50, "b": 50},
        xaxis={"title": "Photo to answer, p90 (ms)", "range": [0, slowest * 1.1], "showgrid": True},
        yaxis={"title": "macro_f1 (%)", "showgrid": True},
        legend={"orientation": "h", "y": -0.2, "yanchor": "top"},
        showlegend=True,
        dragmode=False,
        updatemenus=[
            {"buttons": buttons, "x": 0, "xanchor": "left", "y": 1.02, "yanchor": "bottom"}
        ],
    )


def _traces(
    points: list[tuple[Entry, Estimate]], device: str, colour: str, symbol: str
) -> list[go.Scatter]:
    times = [entry.latency(90) for entry, _ in points]
    scores = [100 * figure.value for _, figure in points]
    front = pareto_front(list(zip(times, scores, strict=True)))
    marks = go.Scatter(
        x=times,
        y=scores,
        name=escape(device, quote=False),
        legendgroup=device,
        mode="markers+text",
        text=[str(entry.number) for entry, _ in points],
        textposition="top right",
        hovertext=[escape(entry.name, quote=False) for entry, _ in points],
        hovertemplate="%{hovertext}<br>%{x:.1f} ms, %{y:.1f}%<extra></extra>",
        marker={
            "color": colour,
            "size": 11,
            "symbol": [symbol if i in front else f"{symbol}-open" for i in range(len(points))],
        },
        error_y={
            "array": [100 * (figure.high - figure.value) for _, figure in points],
            "arrayminus": [100 * (figure.value - figure.low) for _, figure in points],
            "color": colour,
            "thickness": 1,
        },
    )
    line = go.Scatter(
        x=[times[index] for index in front],
        y=[scores[index] for index in front],
        name="Pareto front",
        legendgroup=device,
        mode="lines",
        line={"color": colour, "dash": "dash", "shape": "hv"},
        hoverinfo="skip",
    )
    return [marks, line]
