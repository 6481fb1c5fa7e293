import re
import subprocess


def typeset(folder, body, options="", preamble=""):
    """The text of the PDF. Anything that sticks out of the page fails the test."""
    packages = "booktabs,longtable" if "{booktabs,longtable}" in body else "booktabs"
    source = f"\\documentclass[{options}]{{article}}\\usepackage{{{packages}}}{preamble}\n"
    (folder / "paper.tex").write_text(
        f"{source}\\begin{{document}}\nText.\n{body}\\end{{document}}\n", "ascii"
    )
    flags = ["-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape"]
    run = subprocess.run(["pdflatex", *flags, "paper.tex"], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-2000:]
    faults = re.findall(r"Overfull.*|Float too large.*|.*multiply defined", run.stdout)
    assert not faults, faults
    return subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder, encoding="utf-8")
