"""`ptxlint explain` and `ptxlint rules`."""

import click

from ptxlint.cli.options import COLOR, complete_rule_names, with_options
from ptxlint.cli.terminal import print_output, style_for


@click.command(short_help="Show a rule's manual.")
@click.argument("rule", shell_complete=complete_rule_names)
@with_options(("Options", COLOR))
def explain(rule: str, color: str | None) -> None:
    """Show what RULE finds, what that costs, how to fix it and when to ignore it."""
    from ptxlint.engine.config.names import UNUSED_SUPPRESSION, UNUSED_SUPPRESSION_MANUAL
    from ptxlint.report import manual

    style = style_for(color)
    if rule == UNUSED_SUPPRESSION:
        print_output("\n".join([style.paint(rule, "warning"), *style.wrap(UNUSED_SUPPRESSION_MANUAL, 0), ""]))
    else:
        print_output(manual.explain(rule, style))


@click.command()
@with_options(("Options", COLOR))
def rules(color: str | None) -> None:
    """List the rules, by family."""
    from ptxlint.report.manual import rules_list

    print_output(rules_list(style_for(color)))
