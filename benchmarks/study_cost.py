"""What one standard episode costs beyond its calls, with every default and an instant endpoint.

python benchmarks/study_cost.py
python benchmarks/study_cost.py --embed_model intfloat/e5-small-v2

Start-up is counted, so an episode of a long study takes less CPU.
"""

import sys
import tempfile
from pathlib import Path

from loopback import endpoint
from society_overhead import ROOT, talk
from timing import measure


def main() -> None:
    with endpoint(talk) as url, tempfile.TemporaryDirectory() as root:
        flags = ["--test_model", "m", "--base_url", url, "--output_root", root, *sys.argv[1:]]
        for script in ("get_response.py", "evaluate.py"):
            cost = measure([[sys.executable, ROOT / script, *flags]])
            print(f"{cost.cpu_seconds:6.1f}  CPU seconds of {script}")
        print(f"{sum(file.stat().st_size for file in Path(root).rglob('*')) / 1e6:6.1f}  MB on disk")


if __name__ == "__main__":
    main()
