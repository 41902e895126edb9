"""`gpulab calibrate`."""

import argparse
import sys

from gpulab import session
from gpulab.cli.outputs import writable


def calibrate(options: argparse.Namespace) -> int:
    output = writable(options.output)
    print(session.start("gpu", source="Calibrating"), file=sys.stderr)
    from gpulab import calibration

    profile = calibration.calibrate(
        session.backend().device, lambda step: print(f"Measuring {step}...", file=sys.stderr)
    )
    output.write_text(profile.to_json(), "utf-8")
    link = profile.link
    print(
        f"Pinned copies: {link.upload_gbps:g} GB/s up, {link.download_gbps:g} down, "
        f"{link.both_ways_gbps:g} in total both ways.\n"
        f"Use the profile with GPULAB_DEVICE=virtual:{output}"
    )
    return 0
