"""Prints a pin for the lowest version that the project declares of each dependency but torch."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def requirements(folder=ROOT):
    project = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [Requirement(each) for each in project["dependencies"]]


def lowest(requirement):
    (version,) = (each.version for each in requirement.specifier if each.operator == ">=")
    return version


if __name__ == "__main__":
    for each in requirements():
        if each.name != "torch":  # Installing it a second time would take minutes.
            each.specifier = f"=={lowest(each)}"
            print(each)
