"""Renders the HTML templates. Every value is escaped, so users' labels stay text."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from leafedge import __version__


def render(template_name: str, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader("leafedge.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template_name).render(version=__version__, **context)
