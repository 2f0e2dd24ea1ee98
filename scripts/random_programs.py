"""Check that random programs give the same bits on every back end and number of lanes.

python scripts/random_programs.py --count 1000
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many programs")
    parser.add_argument("--together", type=int, default=2, help="programs in each kernel")
    parser.add_argument(
        "--fallback-every", type=int, default=1, help="try the fallback, which is slow, less often"
    )
    given = parser.parse_args()
    folder, failed, began = Path(tempfile.mkdtemp(prefix="programs-")), 0, time.process_time()
    seeds = range(given.first, given.first + given.count)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache  # these kernels will not be wanted again
        sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
        from agreement import check_programs

        for turn, start in enumerate(range(0, len(seeds), given.together)):
            some, fallback = seeds[start : start + given.together], not turn % given.fallback_every
            try:
                check_programs(folder, some, fallback)
                verdict = "agree, in the fallback too" if fallback else "agree"
            except Exception as error:
                failed, verdict = failed + 1, f"FAIL: {type(error).__name__}: {str(error)[:300]}"
            seconds = time.process_time() - began
            print(f"{seconds:5.0f} s  seeds {some[0]} to {some[-1]} {verdict}", flush=True)
    print(f"{len(seeds)} programs, {failed} kernels with a failure. The files are in {folder}.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
