"""Makes an example's data, starts planforge and any database, and runs the example's job."""

import argparse
from contextlib import nullcontext
from pathlib import Path

from setting import ROOT, data, planforge, run, served


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--bin", type=Path, required=True)
    parser.add_argument("--home", type=Path, required=True)
    options = parser.parse_args()
    source, target = data(options.name, options.rows, options.home), options.home / "examples" / options.name
    target.mkdir(parents=True, exist_ok=True)
    database = served("database_server.py", "mariadb") if options.name == "segmentation" else nullcontext("")
    with database as url, planforge(options.bin) as remote:
        seconds, printed = run(ROOT / "examples" / options.name / "job.py", remote, url, source, target)
    print(
        f"{printed}The job took {seconds:.1f} s.", *(f"It wrote {path}." for path in sorted(target.iterdir())), sep="\n"
    )


if __name__ == "__main__":
    main()
