"""How time and memory grow when a file, or a store of files, is ten times its usual size."""

import re
import subprocess

from measure import HERE, MODELGLASS, best, measure, options, print_header, print_row

ROWS = [
    ("20,000 nodes", "nodes", "nodes {} --json"),
    ("20,000 nodes", "nodes", "info {}"),
    ("20,000 nodes", "nodes", "tree {}"),
    ("20,000 nodes", "nodes", "check {}"),
    ("20,000 nodes", "nodes", "diff {} {}"),
    ("20,000 nodes", "nodes", "export {} {}.json"),
    ("10,000 tensors", "tensors", "tensors {}"),
    ("10,000 tensors", "tensors", "info {}"),
    ("10,000 tensors", "tensors", "tensors {} --stats"),
    ("10,000 tensors, all changed", "tensors", "diff {} {}-changed"),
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
    print_header("Usual size", "Command", "Usual: CPU s / wall s / MB", "Ten times")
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
            cells.append(best(measure([*MODELGLASS, *words]) for _ in range(given.rounds)))
        shown = re.sub(r" {}(-changed)?", "", command.replace("{}.", "OUT."))
        print_row(size, f"`{shown.replace('layers.0.part0.weight', 'NAME')}`", *cells)


if __name__ == "__main__":
    main()
