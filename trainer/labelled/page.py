"""The findings as one HTML file, which runs nothing and loads nothing."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from models.errors import ModstreamError
from trainer.labelled.findings import Findings
from trainer.labelled.plots import plots


def write_page(findings: Findings, path: Path) -> None:
    templates = Environment(
        loader=PackageLoader("trainer.labelled", "."), autoescape=True, undefined=StrictUndefined
    )
    templates.filters["base64"] = lambda content: b64encode(content).decode()
    page = templates.get_template("page.html").render(
        sections=findings.sections, plots=plots(findings.models)
    )
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise ModstreamError(f"cannot write {path}: {error.strerror}") from None
