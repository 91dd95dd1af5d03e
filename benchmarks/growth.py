"""How time and memory grow when a file, or a store of files, is ten times its usual size."""

import subprocess

from measure import HERE, MODELGLASS, best, measure, options, print_header, print_row

ROWS = [
    ("20,000 nodes", "nodes", "nodes {} --json"),
    ("20,000 nodes", "nodes", "info {}"),
    ("10,000 tensors", "tensors", "tensors {}"),
    ("10,000 tensors", "tensors", "info {}"),
    ("150,000 pieces", "pieces", "vocab {}"),
    ("a 1 GB tensor", "bytes", "info {}"),
    ("a 1 GB tensor", "bytes", "show {} layers.0.part0.weight --slice 60000,:8"),
    ("a 1 GB tensor", "bytes", "tensors {} --stats"),
    ("1,000 small files", "files", "inventory {} -o {}.csv"),
]


def main() -> None:
    given = options(__doc__)
    folder = given.workloads / "growth"
    if not (folder / "files-10").exists():
        subprocess.run([given.peers, HERE / "make_growth.py", folder], check=True)
    print_header("Usual size", "Command", "Usual: wall s / MB", "Ten times: wall s / MB")
    for size, stem, command in ROWS:
        if given.only not in command:
            continue
        cells = []
        for times in (1, 10):
            words = [
                word.replace("{}", str(folder / f"{stem}-{times}")) for word in command.split()
            ]
            if times == 1:
                measure([*MODELGLASS, *words])  # To compile the bytecode.
            cost = best(measure([*MODELGLASS, *words]) for _ in range(given.rounds))
            cells.append(f"{cost.wall_seconds:.2f} / {cost.peak_megabytes:,.0f}")
        shown = command.replace(" {}.csv", " OUT.csv").replace(" {}", "")
        print_row(size, f"`{shown.replace('layers.0.part0.weight', 'NAME')}`", *cells)


if __name__ == "__main__":
    main()
