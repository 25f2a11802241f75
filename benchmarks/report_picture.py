"""Takes the picture in docs/images: the top of a society report.

python benchmarks/report_picture.py outputs/MODEL/dialogue_turn=N
"""

import argparse
import io
import sys
from pathlib import Path

from PIL import Image

sys.path.append(str(Path(__file__).parents[1]))
sys.path.append(str(Path(__file__).parents[1] / "tests"))

from report.browsing import chromium

WIDTH = 1100
MARGIN = 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="an evaluated folder")
    parser.add_argument("--output", type=Path, default=Path("docs/images/report.png"))
    flags = parser.parse_args()
    with chromium() as browser:
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5)
        page.goto((flags.folder / "report.html").resolve().as_uri())
        last = page.locator(".by-place").first.bounding_box()
        clip = {"x": 0, "y": MARGIN, "width": WIDTH, "height": last["y"] + last["height"] - MARGIN / 2}
        picture = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=clip)))
    flags.output.parent.mkdir(parents=True, exist_ok=True)
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(flags.output, optimize=True)
    print(f"wrote {flags.output} ({flags.output.stat().st_size // 1000} kB)")


if __name__ == "__main__":
    main()
