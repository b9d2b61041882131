"""Says which causes have a fix, from their syntax alone, which costs no compile."""

from dataclasses import replace

from ptxlint.core.report import Cause, Offer, Report
from ptxlint.engine.config.files import Configuration
from ptxlint.inputs.c.project import scanning_once


def with_offers(report: Report, configuration: Configuration) -> Report:
    with scanning_once():
        causes = [replace(cause, offer=offer_for(cause, configuration)) for cause in report.causes]
    return replace(report, causes=causes)


def offer_for(cause: Cause, configuration: Configuration) -> Offer | None:
    if cause.remedy is None:
        return None
    # A report with nothing to fix need not load the fixers and their parsers.
    from ptxlint.fix.draft import NoFixError
    from ptxlint.fix.propose import proposals

    try:
        fix = proposals(cause, configuration)[0].fix
    except NoFixError:
        return None
    return Offer(fix.title, fix.is_safe)
