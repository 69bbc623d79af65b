"""`python -m benchmarks [NAME...]` runs benchmarks one at a time and writes their tables into the manual."""

import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
END = "<!-- end -->"


def main(chosen: list[str]) -> None:
    names = re.findall(r"<!-- benchmark: (\w+) -->", PAGE.read_text())
    if unknown := set(chosen) - set(names):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(names)}.")
    for name in chosen or names:
        print(f"Running {name}", file=sys.stderr, flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}"]
        tables = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
        print(tables, flush=True)
        if "Skipped:" not in tables:
            before, mark, rest = PAGE.read_text().partition(f"<!-- benchmark: {name} -->\n")
            PAGE.write_text(f"{before}{mark}{tables}\n{rest[rest.index(END) :]}")


if __name__ == "__main__":
    main(sys.argv[1:])
