"""rtsep devices"""

import click

from rtsep.cli import options

PATIENCE = 0.1  # seconds for each device to show up on the sound server; many never will


@click.command("devices", short_help="List the sound devices.")
@options.as_json
def command(as_json: bool) -> None:
    """List the sound devices, with the channels and the rates that work. The default input has a star."""
    from rtsep.audio.devices import RATES, all_devices, as_it_is, default_number

    devices = [as_it_is(as_it_is(device, "output", PATIENCE), "input", PATIENCE) for device in all_devices()]
    if not as_json:
        click.echo("      In  Out  Name")
    for device in devices:
        rates = [rate for rate in sorted({*RATES, device.rate}) if device.works_at(rate)]
        default = device.number == default_number("input")
        if as_json:
            facts = {key: value for key, value in vars(device).items() if key != "port"}
            options.print_json({**facts, "rates": rates, "default_input": default})
            continue
        click.echo(
            f"{' *'[default]}{device.number:3} {device.inputs:3} {device.outputs:4}  {device.name} ({device.system})"
        )
        working = " ".join(f"{rate}{' (its own)' * (rate == device.rate)}" for rate in rates)
        click.echo(f"{'':15}{working + ' Hz' if rates else 'busy, or not working'}")
