from pathlib import Path

# Made on an H100 by `python -m tools.planted.record`. The larger ones are left out.
RECORDED = Path(__file__).with_name("recorded")
