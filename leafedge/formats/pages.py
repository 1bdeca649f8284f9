"""Renders a page, which may extend base.html. Values are escaped, so users' labels stay text."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from leafedge import __version__

_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|://|^[-+=#](?!\d)")


def render(template: Path, **context: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template.name).render(version=__version__, **context)


def plain_markdown(text: str) -> Markup:
    """Users' text, on one line and with no meaning in Markdown."""
    return Markup(_MARKDOWN_MARKS.sub(r"\\\g<0>", " ".join(text.split())))
