"""The command line."""

import sys

import click


@click.group()
def main() -> None:
    """The release gate for machine-learning models."""


@main.command()
@click.argument("data", nargs=-1)
@click.option("-p", "--policy")
@click.option("-r", "--rule", "rules", multiple=True)
@click.option("--label")
@click.option("--target")
@click.option("--score")
@click.option("--prediction")
@click.option("--labels")
@click.option("--baseline")
@click.option("--drift-from")
@click.option("--now")
@click.option("--first-run", is_flag=True)
@click.option("--format", "output", default="text")
def check(data, output, **options):  # type: ignore[no-untyped-def]
    from modelgate import api
    from modelgate.errors import PolicyError

    try:
        report = api.check(data or None, **options)
    except PolicyError as error:
        click.echo(error, err=True)
        sys.exit(2)
    click.echo(str(report) if output == "text" else report.render(output))
    sys.exit(report.exit_code)


def run() -> None:
    main()
